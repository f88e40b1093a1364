/* Putting paths of a workspace back, for restore and for `fork --clean`. */
#pragma once

#include "common/json.h"
#include "fs/change/changes.h"

/* What the paths are to be like. With neither, that is the base. */
struct restore_source {
	struct base *revision;
	struct tree *checkpoint;
};

/*
 * Works out the edits that make the selected paths what they are in @source, and adds those that
 * differ to @restored. It only reads @tree, and puts the new bytes in the empty directory
 * @copies_fd. The ignore rules are the base's.
 */
int restore_prepare(struct tree *tree, const struct change_selection *selection,
		    struct restore_source source, int copies_fd, struct sbx_changes *restored,
		    json_t **ret_edits, struct sbx_error *err);
/* Makes those edits. Fails if any path still differs. */
int restore_run(struct tree *tree, const json_t *edits, int copies_fd, struct sbx_error *err);

/* Drops everything that the sandbox did except @changes, which may come from another tree. */
int restore_all_but(struct tree *tree, const struct changes *changes, struct sbx_error *err);
