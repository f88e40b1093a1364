/* The shortest log that gives an index. It starts a layer, compacts one, and forks one. */
#pragma once

#include "fs/layer/index.h"

struct snapshot {
	int fd;
	uint64_t size;
	uint64_t record_count;
};

/* Replaces the log in @dir_fd in one step. With @durable it is on the disk before that. */
int snapshot_write(const struct index *index, int dir_fd, bool durable, struct snapshot *ret);
