/*
 * Notices: what a watcher on the client's side should hear of a change that the client did not
 * make. They are hints, so one that cannot be made is left out. None names a hidden path.
 */
#pragma once

#include "fs/tree/node.h"

/* Those of one notice happened in this order. */
enum notice_event {
	NOTICE_RENAMED = 1 << 0, /* to @to; always alone */
	NOTICE_REMOVED = 1 << 1,
	NOTICE_CREATED = 1 << 2,
	NOTICE_MODIFIED = 1 << 3,
	NOTICE_ATTRIBUTES = 1 << 4,
	NOTICE_CLOSED = 1 << 5, /* after writing */
};

struct notice_name {
	char *path;
	struct node *former; /* a reference to the node that has lost this name, or NULL */
};

struct notice {
	struct notice *next;
	unsigned events;
	bool is_directory;
	struct notice_name name;
	struct notice_name to;
	uint32_t cookie; /* of the host's rename, until its other half has come */
	/* A reference to the directory whose lost notices this one stands for, or NULL. */
	struct node *overflowed;
};

struct notices {
	struct notice *first;
	struct notice *last;
};

/* Whether notices are made. At first none are. */
void tree_want_notices(struct tree *tree, bool wanted);
/* Moves the notices so far to the end of @out. Each is due once its invalidations are sent. */
void tree_take_notices(struct tree *tree, struct notices *out);
void notices_move(struct notices *from, struct notices *to);
/* NULL if there is none. */
struct notice *notices_pop(struct notices *notices);
/* Call before passing it on: it cannot stand for later changes. */
void notice_begin(const struct notice *notice);
void notice_free(struct tree *tree, struct notice *notice);

/*
 * A node to stand for a file that is not there: @former if that can, and else a new one that every
 * operation refuses. Adds a reference.
 */
int node_get_stand_in(struct tree *tree, struct node *former, bool is_directory, struct found *ret);
/* Whether the client may know what is at @name. */
bool node_has_child(const struct tree *tree, const struct node *directory, const char *name);
