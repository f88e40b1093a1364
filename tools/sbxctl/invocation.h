/* One call of sbxctl, and the verbs that serve it. */
#pragma once

#include "tools/cli/arguments.h"
#include "tools/cli/console.h"
#include "tools/cli/handles.h"
#include "tools/sbxctl/output.h"

struct invocation {
	const struct verb *verb;
	char *const *words; /* those after the verb */
	struct arguments arguments;
	struct console console;
	struct output out;	     /* stdout; main() flushes it, and reports a failure */
	struct sbx *sbx;	     /* if the verb needs the state directory */
	struct sbx_sandbox *sandbox; /* if its first operand is a sandbox */
};

/* The value of a flag, "" for a switch, or NULL if it was not given. */
static inline const char *flag_value(const struct invocation *call, enum flag_id flag)
{
	return call->arguments.flags[flag];
}

static inline bool has_flag(const struct invocation *call, enum flag_id flag)
{
	return flag_value(call, flag) != NULL;
}

/* @bits if @flag was given, else 0. */
static inline unsigned flag_bits(const struct invocation *call, enum flag_id flag, unsigned bits)
{
	return has_flag(call, flag) ? bits : 0;
}

/* In milliseconds, or 0 if it was not given. The parser has checked it. */
static inline uint64_t flag_duration(const struct invocation *call, enum flag_id flag)
{
	uint64_t ms = 0;

	if (has_flag(call, flag))
		sbx_parse_duration(flag_value(call, flag), &ms, NULL);
	return ms;
}

/* NULL just past the last one. */
static inline const char *operand(const struct invocation *call, size_t index)
{
	return strv_items(&call->arguments.operands)[index];
}

/* The operands after the sandbox. */
static inline const char *const *pathspecs(const struct invocation *call)
{
	return strv_items(&call->arguments.operands) + 1;
}

/* Returns the exit status, or a negative errno for main() to report. */
typedef int verb_fn(struct invocation *call, struct sbx_error *err);

verb_fn verb_apply, verb_create, verb_destroy, verb_diff, verb_doctor, verb_exec, verb_fetch,
	verb_fork, verb_help, verb_homes, verb_inspect, verb_jobs, verb_kill, verb_list, verb_log,
	verb_mount, verb_output, verb_plan, verb_read, verb_restore, verb_run, verb_serve,
	verb_status, verb_stop, verb_sweep, verb_undo, verb_wait, verb_write;
