/* One call of sbxctl, as a verb sees it. */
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
	struct sbx_session *session; /* if the verb runs in one */
	struct strv pathspecs; /* if the other operands are those; from the workspace's root */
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

/* SBX_NO_CHECKPOINT if it was not given. */
static inline int64_t flag_checkpoint(const struct invocation *call, enum flag_id flag)
{
	return checkpoint_number(flag_value(call, flag));
}

/* NULL just past the last one. */
static inline const char *operand(const struct invocation *call, size_t index)
{
	const struct strv *operands = &call->arguments.operands;

	return index < operands->count ? operands->items[index] : NULL;
}

/* The sandbox that the first operand names. Without one, it is the newest of this project. */
static inline const char *sandbox_operand(const struct invocation *call)
{
	return operand(call, 0) ? operand(call, 0) : "@";
}

static inline const char *const *pathspecs(const struct invocation *call)
{
	return strv_items(&call->pathspecs);
}
