/*
 * Letting watchers inside hear of changes that did not come through the mount.
 *
 * The kernel raises inotify events only for system calls. So a thread repeats each change through
 * the mount, and the server, which knows that thread by its id, plays along: it answers lookups as
 * things were before the change, lets the call succeed, and changes nothing. Those answers expire
 * at once, so another client asks again. The thread is a client like any other, and holds no lock
 * of ours while it waits.
 *
 * Call all of these but replay_wait() with the tree locked. @replay may be NULL.
 */
#pragma once

#include <fuse_lowlevel.h>

#include "fs/tree/notice.h"

struct replay;
struct server;

/* The thread starts with the first notice. NULL if memory runs out, or the system has no need. */
struct replay *replay_new(struct server *server);
/* Takes @notices, whose invalidations have been sent. */
void replay_add(struct replay *replay, struct notices *notices);
/* Frees the notices that the thread has finished. */
void replay_collect(struct replay *replay);
/* Drops the notices that wait. */
void replay_forget(struct replay *replay);

/* Whether a request from @pid is the thread's. Such a request must never change the tree. */
bool replay_is_caller(struct replay *replay, pid_t pid);
/* For a lookup of the thread's. 0 with a stand-in, an error to answer with, or 1 for the truth. */
int replay_look_up(struct replay *replay, struct node *directory, const char *name,
		   struct found *ret);
/* For its request to create, remove or rename. @ret is for a creation, and otherwise NULL. */
int replay_pretend(struct replay *replay, enum notice_event event, struct found *ret);

/*
 * Without the server's lock: waits, for a few seconds at most, until all is replayed. Until then a
 * command can meet, for an instant, a name that the replay only pretends to have.
 */
void replay_wait(struct replay *replay);
