/* What the files of fs/tree share about checkpoints. fs/layer/steps.h says how they are kept. */
#pragma once

#include "fs/tree/history.h"
#include "fs/tree/internal.h"

/* The content number of a version whose checkpoint left it out. No file has it. */
#define CONTENT_LEFT_OUT UINT64_MAX
/* The program of a step that a rollback made. */
#define ROLLBACK_PROGRAM "sbxctl rollback"

/* history.c */

/* tree_checkpoint() without thinning, and whether or not a path was touched. */
int checkpoint_take(struct tree *tree, enum checkpoint_kind kind, const char *label,
		    uint64_t *ret_number);
/* The position in the list of steps. Otherwise -ENOENT, with a message. */
long checkpoint_find(const struct tree *tree, int64_t number, struct sbx_error *err);
/* The position of the latest checkpoint that is listed. */
size_t checkpoint_latest(const struct tree *tree);
/* How many paths were touched since that one, or a negative errno. */
long touched_since_latest(struct tree *tree);
/* Adds the present path of @name in the directory @id, and returns 1; 0 if that has none. */
int add_path_of_name(struct tree *tree, uint64_t id, const char *name, struct strv *out);
/* Adds each present path of the inode @id. */
int add_paths_of_inode(struct tree *tree, uint64_t id, struct strv *out);
/* A directory that only stands for the base's, because something in it was changed. */
bool inode_is_scaffold(const struct inode_record *record);

/* thinning.c */

/* Drops old instants, and automatic checkpoints past the limits. A failure leaves them. */
void checkpoints_thin(struct tree *tree);
/* For the disk limit: drops the oldest automatic checkpoint, if those keep any bytes alive. */
bool checkpoints_make_room(struct tree *tree);
/*
 * Before a write to the inode's content file: 1 if a checkpoint or another record has those bytes,
 * so that they must be copied. A large file is instead left out of automatic checkpoints.
 */
int content_is_kept(struct tree *tree, const struct inode *inode);
/* Whether a checkpoint that the disk limit cannot thin may have @content. */
bool content_has_checkpoint(const struct tree *tree, uint64_t content);

/* delivery.c */

/*
 * Adds to the frame that the host got a new version of @path from this sandbox: @version, or with
 * NULL the present one. Call it before the path's records change.
 */
void tree_note_delivery(struct tree *tree, const char *path, const struct original_record *version);

/* The deliveries that a rollback crosses, as encoded pairs of records, sorted by path. */
int deliveries_gather(const struct steps *steps, size_t position, const struct past *past,
		      struct buffer *out);
/* After upper_put_past(): covers what they put in the base. Adds lost paths to @left_out. */
int deliveries_take_back(struct tree *tree, const struct buffer *deliveries, struct strv *left_out);

/* rollback.c */

/* Makes a reader that was just opened show checkpoint @number. */
int tree_show_checkpoint(struct tree *tree, int64_t number, struct sbx_error *err);

/* rollback_list.c: call these before and after going back. -E2BIG for a large rollback. */

int rollback_list_begin(struct tree *tree, size_t position, struct candidates *out);
int rollback_list_finish(struct tree *tree, struct candidates *touched, struct strv *out);

/* rejoin.c: keeping a client's nodes right across a rollback */

/* The paths that a rollback may change, each with the node that it had. Starts zeroed. */
struct rejoin {
	struct tree *tree;
	struct strv paths;
	struct node **nodes; /* for the first @node_count paths, each NULL or with a reference */
	size_t node_count;
	struct version *before; /* what each of @paths showed, without its bytes */
	bool has_switched;	/* some node has NODE_SWITCHED */
};

/* Adds the present paths of all that @past has. */
int add_paths_of_past(struct tree *tree, const struct past *past, struct strv *out);
int rejoin_prepare(struct tree *tree, const struct past *past, struct rejoin *out);
/* Call after the commits. Moves nodes to what their paths now show, and queues invalidations. */
void rejoin_finish(struct rejoin *rejoin, size_t position);
void rejoin_clear(struct rejoin *rejoin);
