/* One command and its options, checked as they are set. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"
#include "launcher/policy/policy.h"

enum {
	COMMAND_DEFAULT_MAX_OUTPUT = 1 << 20,
	COMMAND_MAX_OUTPUT_LIMIT = 1 << 30,
};

struct sbx_command {
	struct strv argv;
	char *cwd;	     /* as it was given, or NULL */
	char *preferred_cwd; /* absolute and normalized, or NULL */
	char *directory;     /* in place of those two, and anywhere; or NULL */
	char *program;	     /* a host path that runs in place of argv[0], or NULL */
	uint64_t timeout_ms; /* 0: none */
	struct strv env;     /* NAME=VALUE */
	struct env_reference *references;
	size_t reference_count;
	struct strv inherited; /* the caller's variables to pass, if nothing else sets them */
	char *step;	       /* NULL: "exec" */
	uint64_t max_output;
	enum sbx_stdio stdio[3];
	struct buffer input;
	bool has_terminal; /* in place of @stdio, with the next two as its size */
	unsigned rows, columns;
	char *refusal_prefix; /* NULL: refused hosts are not reported as they happen */
	bool is_internal;     /* sbx's own: it gets none of the caller's variables, and no proxy */
};

/* Sets the variables of @policy, then the command's own, in @env. An unset one is an error. */
int command_apply_env(const struct sbx_command *command, const struct policy *policy,
		      struct strv *env, struct sbx_error *err);
