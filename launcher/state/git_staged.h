/* Whether content that is staged in a private git also lies in a file that is safe. */
#pragma once

#include "fs/change/changes.h"
#include "launcher/state/git_layout.h"

/* Starts zeroed, but for the first two. */
struct staged_check {
	const struct sandbox_spec *spec;
	const struct sbx_changes *changes; /* the sandbox's, or NULL */
	struct tree *tree;
	uint64_t bytes_read;
	struct staging staging;
	struct buffer copies; /* their paths, one a line */
	struct buffer ids;    /* that they must have, likewise */
};

/*
 * Notes that an index has the @digits at @id for @path. False unless the workspace has a file there
 * that is the base's too, or is one of the changes.
 */
bool staged_add(struct staged_check *check, const char *path, const char *id, size_t digits);
/* Whether each such file has the staged bytes. False if that cannot be told. */
bool staged_are_safe(const struct staged_check *check);

void staged_check_clear(struct staged_check *check);
