/*
 * A launch is everything needed to start one command. The API fills it in these steps, and then
 * either prints it (`sbxctl plan`) or sends it to a supervisor (ipc/supervisor.h):
 *
 *   plan_command, plan_mounts  need no keeper, so they run while that starts
 *   plan_finish                needs the fields that a keeper and a proxy supply
 *
 * Planning looks at the host, and changes nothing.
 */
#pragma once

#include "launcher/plan/mounts.h"
#include "launcher/policy/command.h"
#include "launcher/state/sandbox.h"

/* The path of init in a root that is made for a command. */
#define INIT_INSIDE "/run/sbx/init"

enum stream_mode {
	STREAM_DIRECT,	/* a pipe that was made for this command, which gets it as it is */
	STREAM_RELAY,	/* the caller's descriptor: the supervisor copies to or from it */
	STREAM_CAPTURE, /* a file that the supervisor fills, see state/capture.h */
};

enum {
	MAX_NAMED_FDS = 8,
};

/* A descriptor of the caller's that the command line names. */
struct named_fd {
	uint64_t number; /* that the command finds it under; 0 if this entry is unused */
	int fd;
};

struct launch {
	const struct sandbox_spec *spec;

	struct strv argv;
	struct strv env;
	char *cwd; /* from the workspace's root; after plan_finish(), as the command sees it */
	char *step;
	bool is_internal; /* as in struct sbx_command */
	uint64_t timeout_ms;
	uint64_t max_output;
	enum stream_mode modes[3];
	char *refusal_prefix; /* see sbx_command_report_refusals(); may be NULL */
	bool sandbox_lasts;   /* it is there for another command */
	pid_t command_pid;    /* as the command sees it; supervisor_send_launch() sets it */

	char *mount_point; /* of the workspace, in the keeper's mount namespace */
	struct mount_list mounts;
	/* The host paths that each kind of overlay shows copies of; see show_overlay(). */
	struct strv overlay_copies, cache_copies;
	bool own_root;	 /* the command sees only @mounts, not the host's file system */
	bool build_root; /* the supervisor builds that root, at SANDBOX_MOUNT_POINT */

	struct strv
		runner; /* the argv that starts init, or its first word; see launch_runner_argv() */
	struct strv piped_options; /* bwrap's, which it reads from a pipe once the root is built */
	struct strv runner_env;

	/* For a container: a directory in the sandbox's, and what the supervisor makes in it. */
	char *launch_dir;
	struct mount_list staged;

	/* Descriptors, or -1. launch_clear() closes only the streams. */
	int streams[3]; /* they become the supervisor's 0, 1 and 2; -1 is /dev/null */
	int dir_fd;	/* the sandbox's directory, which the supervisor opens for itself */
	int user_ns_fd, mount_ns_fd, net_ns_fd;
	int keeper_fd;
	int workspace_fd;
	int proxy_fd;
	int job_dir_fd, job_lock_fd;
	struct named_fd named_fds[MAX_NAMED_FDS];

	/* Only for planning and for `plan`. The supervisor is sent none of these. */
	enum host_os os;
	struct strv masks; /* the host's, if they were collected for this launch already */
	const char *directory, *program; /* the command's, which outlasts the planning */
	bool has_own_terminal;		 /* its streams are a terminal that was made for it */
	bool preview;			 /* nothing will run, so nothing need be installed */
	pid_t network_pid;		 /* a process in the sandbox's network namespace, or 0 */
	uint16_t proxy_port;		 /* 0: none */
	char token[17];			 /* unique to this command */
	struct strv notes;
	char *profile; /* Seatbelt's */
};

/* An empty launch for this system. */
struct launch launch_new(const struct sandbox_spec *spec);
void launch_clear(struct launch *launch);

/* Copies in what @command says, except its timeout and its variables. */
int plan_command(struct launch *launch, const struct sbx_command *command, struct sbx_error *err);

/* The directory that the command starts in, as it sees it. NULL without memory. */
char *launch_working_directory(const struct launch *launch);
/* Adds the runner's argv to @out, with @options standing for the piped ones. 0 or -ENOMEM. */
int launch_runner_argv(const struct launch *launch, const char *const *options, struct strv *out);
