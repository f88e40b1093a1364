/* The shortest log that gives an index. It starts a layer, compacts one, and forks one. */
#pragma once

#include "fs/layer/index.h"

struct rewritten_log {
	int fd;
	uint64_t size;
	uint64_t record_count;
};

/* Replaces the log in @dir_fd in one step. With @durable it is on the disk before that. */
int log_rewrite(const struct index *index, int dir_fd, bool durable, struct rewritten_log *ret);
