/*
 * The command line as data. These two tables and the library's options table feed the parser, the
 * help, the manual page and the shell completions.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sbx.h"

/* The options that belong to a verb, and not to a policy or a command. */
enum flag_id {
	FLAG_KEEP,
	FLAG_APPLY,
	FLAG_PATCH,
	FLAG_DISCARD,
	FLAG_CLEAN,
	FLAG_NAME,
	FLAG_TTL,
	FLAG_DETACH,
	FLAG_NUL,
	FLAG_STAT,
	FLAG_DRY_RUN,
	FLAG_MARKERS,
	FLAG_REV,
	FLAG_IGNORED,
	FLAG_BRANCH,
	FLAG_FOLLOW,
	FLAG_PLUGIN,
	FLAG_STATE,
	FLAG_REMOVE,
	FLAG_OLDER_THAN,
	FLAG_FORCE,
	FLAG_OS,
	FLAG_LISTEN,
	FLAG_TOKEN_FILE,
	FLAG_ALLOW_APPLY,
	FLAG_SANDBOX,
	FLAG_JSON,
	FLAG_QUIET,
	FLAG_HELP,
	FLAG_COUNT,
};

#define FLAG_BIT(flag) (UINT64_C(1) << (flag))

enum verb_id {
	VERB_RUN,
	VERB_CREATE,
	VERB_EXEC,
	VERB_STATUS,
	VERB_DIFF,
	VERB_APPLY,
	VERB_UNDO,
	VERB_RESTORE,
	VERB_READ,
	VERB_WRITE,
	VERB_FORK,
	VERB_FETCH,
	VERB_MOUNT,
	VERB_JOBS,
	VERB_OUTPUT,
	VERB_WAIT,
	VERB_KILL,
	VERB_LIST,
	VERB_INSPECT,
	VERB_LOG,
	VERB_HOMES,
	VERB_STOP,
	VERB_DESTROY,
	VERB_SWEEP,
	VERB_PLAN,
	VERB_DOCTOR,
	VERB_SERVE,
	VERB_MCP,
	VERB_HELP,
	VERB_COUNT,
};

enum {
	VERB_MAX_OPERANDS = 2,
};

struct operand {
	const char *name; /* "ID"; NULL past the last one */
	bool optional;
	bool repeats;
};

struct verb {
	const char *name;
	const char *heading; /* set on the first verb of each group */
	const char *summary;
	const char *description;
	struct operand operands[VERB_MAX_OPERANDS + 1];
	uint64_t flags;	    /* of FLAG_BIT(); every verb also takes --quiet and --help */
	uint64_t exclusive; /* those of which at most one may be given */
	unsigned scopes;    /* of enum sbx_option_scope: the library's options that it takes */
	bool takes_command;
	bool relays_status; /* it exits as a command did, so its own failures are 125 */
};

extern const struct verb verbs[VERB_COUNT];

/* @name may be NULL, which is a failure too. */
int verb_find(const char *name, const struct verb **ret, struct sbx_error *err);

/* Without the dashes. */
const char *flag_name(enum flag_id flag);

enum option_group {
	OPTION_GROUP_VERB,
	OPTION_GROUP_POLICY,
	OPTION_GROUP_EXEC,
	OPTION_GROUP_COUNT,
};

/* An option of either table, as one verb sees it. */
struct verb_option {
	struct sbx_option_info info;
	char letter; /* of the short form, or 0 */
	enum option_group group;
	enum flag_id flag; /* in OPTION_GROUP_VERB */
};

/* Steps through the options of @verb. Start *@cursor at 0. False past the last one. */
bool verb_next_option(const struct verb *verb, size_t *cursor, struct verb_option *ret);
