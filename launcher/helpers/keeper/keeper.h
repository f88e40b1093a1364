/* The state of the keeper program. */
#pragma once

#include "fs/fuse/server.h"
#include "launcher/ipc/keeper.h"

struct keeper {
	struct sandbox_spec spec;
	struct strv masks; /* those in the base */
	int dir_fd;
	int denials_fd; /* opened at the first refusal */
	int linger_ms;
	int table;		 /* hangs up if pid 1 of the process table dies; -1 without one */
	struct stat base;	 /* of a directory base, when it was opened */
	struct keeper_link link; /* what an attaching client is sent */
	struct tree *tree;
	struct server *server;
};

/* Answers clients until it is told to stop, has been idle long enough, or loses its mount or
 * its process table. */
void keeper_serve(struct keeper *keeper);

/* Tells every client that is waiting why there will be no keeper. */
void keeper_refuse(const struct keeper *keeper, const struct sbx_error *reason);

/* The platform's part. The process has one thread. */

/* Mounts the workspace, and makes the namespaces that the sandbox's commands share. */
int keeper_mount(struct keeper *keeper, struct sbx_error *err);
/* Of that: starts pid 1 of the process table. */
int keeper_start_table(struct keeper *keeper, struct sbx_error *err);
/* Gives up all that serving does not need. */
int keeper_confine(const struct keeper *keeper, struct sbx_error *err);
