/* The paths that stop an apply or an undo, collected so that one error can name them all. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* Starts zeroed but for @reporter, which is told each path and its reason. */
struct conflicts {
	const struct reporter *reporter;
	size_t count;
	size_t markable;     /* how many of them --markers would let through */
	struct buffer names; /* the first few */
};

void conflicts_add(struct conflicts *conflicts, const char *path, const char *reason);
/* 0 if there are none, else -EEXIST with a message that names them and ends with @cure. */
int conflicts_to_error(const struct conflicts *conflicts, const char *cure, struct sbx_error *err);
void conflicts_clear(struct conflicts *conflicts);
