/*
 * Running the host's git on the base's repository. That repository may be a stranger's, so git is
 * left no way to start a program that its config names, or to reach a remote.
 */
#pragma once

#include "launcher/host/git/repository.h"

enum {
	HOST_GIT_MAX_OUTPUT = 256 << 20,
	/* What host_git() returns when git ran, and failed. */
	HOST_GIT_FAILED = -EPROTO,
};

struct host_git {
	const struct repository *repository;
	const char *const *arguments; /* the subcommand first */
	const char *const *env;	      /* NAME=VALUE, to add; may be NULL */
	const char *work_tree;	      /* in place of the repository's; may be NULL */
	const struct buffer *input;   /* may be NULL */
	const int *input_fd;	      /* in place of @input; may be NULL */
	const int *output_fd;	      /* in place of @out; may be NULL */
	bool check_owner; /* let git refuse a repository that safe.directory does not trust */
};

#define GIT_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Appends git's output to @out, which may be NULL, and otherwise holds a string afterwards. */
int host_git(const struct host_git *call, struct buffer *out, struct sbx_error *err);

/* For a call with nothing but arguments. */
#define host_git_ask(repo, out, err, ...)                                                          \
	host_git(&(struct host_git){ .repository = (repo), .arguments = GIT_WORDS(__VA_ARGS__) },  \
		 out, err)

/* The line of git's error output that says why it failed. It may change @errors. */
const char *git_error_line(char *errors);

/* Whether the @size bytes at @text are a full object id, of either hash. */
bool is_object_id(const char *text, size_t size);
