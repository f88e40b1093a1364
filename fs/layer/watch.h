/* The system's reports of changes in directories. Each returns 0 or more, or a negative errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum watch_event_kind {
	WATCH_CHANGED,	/* the entry's content or attributes; with no name, the directory's own */
	WATCH_RENAMED,	/* the name came, went or leads elsewhere */
	WATCH_ENDED,	/* the directory is gone, and the watch with it */
	WATCH_OVERFLOW, /* reports were lost */
};

/* What was done, more exactly. */
enum watch_act {
	WATCH_ACT_OTHER,
	WATCH_ACT_REMOVE, /* or rename away */
	WATCH_ACT_CREATE, /* or rename to here */
	WATCH_ACT_WRITE,
	WATCH_ACT_SET_ATTRIBUTES,
	WATCH_ACT_CLOSE, /* after writing */
};

struct watch_event {
	enum watch_event_kind kind;
	int watch;
	const char *name; /* may be NULL */
	enum watch_act act;
	uint32_t cookie; /* the same in both halves of a rename, and otherwise 0 */
	bool is_directory;
};

typedef void watch_event_fn(void *data, const struct watch_event *event);

/* A descriptor that is readable while reports wait. */
int watch_open(void);
/*
 * A number above 0 for the directory or file @dir_fd, the same as before if it is being watched.
 * Refuses a file system that can change without a report, such as one on a network.
 */
int watch_add(int fd, int dir_fd);
/* The same, but it reports only that the directory itself was renamed, and WATCH_ENDED. */
int watch_add_moves(int fd, int dir_fd);
void watch_remove(int fd, int watch);
/* Hands over the reports that were waiting at the call. Never blocks. */
int watch_drain(int fd, watch_event_fn *each, void *data);
