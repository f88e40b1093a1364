/*
 * An object directory beside the real one, in which what a sandbox sent is checked. Until
 * quarantine_import(), the real repository is only read.
 */
#pragma once

#include "launcher/host/git/run.h"
#include "launcher/state/git_layout.h"

/* Starts zeroed. */
struct quarantine {
	const struct sandbox_spec *spec;
	struct staging directory;
	char *variable;	       /* that leads git to @directory */
	struct buffer objects; /* what quarantine_check() passed, for `git pack-objects` */
};

int quarantine_open(const struct sandbox_spec *spec, struct quarantine *out, struct sbx_error *err);

/* Runs the host's git with the quarantine's objects beside the real ones. */
int quarantine_git(const struct quarantine *quarantine, struct host_git call, struct buffer *out,
		   struct sbx_error *err);
/* A new file in it, open for reading and writing. A descriptor or a negative errno. */
int quarantine_create_file(const struct quarantine *quarantine, const char *name,
			   struct sbx_error *err);

/*
 * Writes to @pack_fd the thin pack of a bundle of the ref @name, less what the lines "^ID" of
 * @exclusions reach. Nothing about those bytes has been checked. git makes the bundle
 * in the sandbox, where its config can do no harm.
 */
int bundle_receive(struct sbx_sandbox *sandbox, const char *name, const struct buffer *exclusions,
		   int pack_fd, struct sbx_error *err);
/* Takes in the thin pack in the file @pack_fd, if all of its objects pass fsck. */
int quarantine_add_pack(const struct quarantine *quarantine, int pack_fd, struct sbx_error *err);

/*
 * Checks the commits from @commit back to what the lines "^ID" of @exclusions reach: that they are
 * whole, and touch no path that the sandbox may not change. Returns how many there are.
 */
int quarantine_check(struct quarantine *quarantine, const char *commit,
		     const struct buffer *exclusions, struct sbx_error *err);

/* Adds the objects of those commits, and no others, to the real repository as one pack. */
int quarantine_import(const struct quarantine *quarantine, struct sbx_error *err);

void quarantine_clear(struct quarantine *quarantine);

/* -EPERM if one of @commits, an id a line, touches a path that the sandbox may not change. */
int audit_commits(const struct quarantine *quarantine, const struct buffer *commits,
		  struct sbx_error *err);
