/* The paths that stand in the way of an apply or an undo. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* Starts zeroed but for @reporter, which is told each path and its reason. */
struct conflicts {
	const struct reporter *reporter;
	size_t count;
	size_t markable;     /* how many of them conflict markers could show */
	struct buffer names; /* the first few */
};

void conflicts_add(struct conflicts *conflicts, const char *path, const char *reason);
/* 0 if there are none, else -EEXIST with a message that names them and ends with @cure. */
int conflicts_to_error(const struct conflicts *conflicts, const char *cure, struct sbx_error *err);
void conflicts_clear(struct conflicts *conflicts);

#define _cleanup_conflicts_ _cleanup_(conflicts_clear)
