/*
 * What diff last showed of each path. A running command can replace a file between a review and the
 * apply, so apply compares the changes with this record.
 */
#pragma once

#include "common/json.h"
#include "fs/change/changes.h"
#include "fs/git/module.h"

struct shown {
	json_t *digests; /* by quoted path: [the mode and hash of what the patch had, the path] */
	json_t *scopes;	 /* of each diff, what it covered: whatever it did not list was unchanged */
	bool is_step;	 /* the diff under way starts from a checkpoint; not saved */
	bool by_running; /* a command was running at a diff */
};

void shown_clear(struct shown *shown);

#define _cleanup_shown_ _cleanup_(shown_clear)

/* Starts the zeroed @out as a record of no diff. */
int shown_init(struct shown *out, struct sbx_error *err);
/* Adds the record in the sandbox's directory, if it has one, to a new @shown. */
int shown_load(struct shown *shown, int dir_fd, struct sbx_error *err);
int shown_save(const struct shown *shown, int dir_fd, struct sbx_error *err);

/* Notes a diff of all of @selection, which is from @pathspecs. It comes before shown_add(). */
int shown_cover(struct shown *shown, const char *const *pathspecs,
		const struct change_selection *selection, struct sbx_error *err);
/* A step counts only if it starts from what was shown, since it shows no more than a part. */
int shown_add(struct shown *shown, const struct file_change *change, struct sbx_error *err);

/*
 * Adds to @out the paths of @changes that differ from what a diff showed, or that a diff covered
 * and did not show. @root_path is as for pathspec_new().
 */
int shown_find_changed(const struct shown *shown, struct tree *tree, const struct changes *changes,
		       const char *root_path, struct strv *out, struct sbx_error *err);
