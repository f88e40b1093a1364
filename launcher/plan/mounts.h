/* The file system that a command sees, as a list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/json.h"

enum mount_kind {
	MOUNT_READ,	 /* the host's @source, read-only */
	MOUNT_WRITE,	 /* the host's @source, writable */
	MOUNT_PUBLIC,	 /* as MOUNT_READ, less what only root may read */
	MOUNT_OVERLAY,	 /* the host's @source, copy-on-write */
	MOUNT_CACHE,	 /* as MOUNT_OVERLAY, but the command can go without */
	MOUNT_WORKSPACE, /* the FUSE mount */
	MOUNT_EMPTY,	 /* a read-only directory that holds only what later entries put there */
	MOUNT_SYMLINK,	 /* to @source */
	MOUNT_TEXT,	 /* a read-only file that holds @source */
};

struct mount_entry {
	enum mount_kind kind;
	char *source; /* NULL where the kind has none */
	char *dest;   /* absolute and normalized */
	size_t order; /* in which it was added */
};

/* Starts zeroed. @failed is sticky, as in struct buffer. */
struct mount_list {
	struct mount_entry *entries;
	size_t count;
	bool failed;
};

/* 0 or -ENOMEM. A missing @dest is created, except in the workspace and in a host directory. */
int mount_list_add(struct mount_list *list, enum mount_kind kind, const char *source,
		   const char *dest);
/* Puts parents before their children, and keeps the order of entries at one path. */
void mount_list_sort(struct mount_list *list);
/* The innermost entry at or above @path, or NULL. */
const struct mount_entry *mount_list_innermost(const struct mount_list *list, const char *path);
/* For an @entry of a sorted list: the one that it is mounted in or over, or NULL. */
const struct mount_entry *mount_list_parent(const struct mount_list *list,
					    const struct mount_entry *entry);
/* Whether an entry is at or below @path. Each launch makes the directories on the way anew. */
bool mount_list_leads_to(const struct mount_list *list, const char *path);
void mount_list_clear(struct mount_list *list);

bool mount_is_overlay(const struct mount_entry *entry);
bool mount_is_writable(const struct mount_entry *entry);
/* Whether it is a directory that sbx keeps for the sandbox, such as its home or its /tmp. */
bool mount_is_private(const struct mount_entry *entry, const char *state_dir);

json_t *mount_list_to_json(const struct mount_list *list);
int mount_list_from_json(const json_t *json, struct mount_list *out);
