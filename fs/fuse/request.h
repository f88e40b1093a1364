/* A FUSE request as the kernel sends it, before libfuse sees it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The start of every request, as the protocol has it. */
struct request_head {
	uint32_t size;
	uint32_t opcode;
	uint64_t unique;
	uint64_t node;
	uint32_t uid;
	uint32_t gid;
	uint32_t pid; /* of the calling thread; 0 for the kernel itself */
};

/*
 * Answers ENOSYS on the connection @fd, and returns true, if the request is newer than the oldest
 * libfuse that we build with. We serve none of those, and a library that knows one may still leave
 * it unanswered, as 3.18 does with statx. The kernel then makes do with an older request.
 */
bool request_decline_if_new(int fd, const struct request_head *head);
