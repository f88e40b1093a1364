/* What a row of the table of verbs holds, the verbs' own flags, and how both are spelled. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

/* The options that belong to a verb, and not to a policy: id, name, letter, argument and help. */
/* clang-format off */
#define VERB_FLAGS(X) \
	X(KEEP, "keep", 0, NULL, "keep the sandbox until it is destroyed") \
	X(APPLY, "apply", 0, NULL, "apply the changes if the command exits with 0") \
	X(PATCH, "patch", 0, "FILE", "write the changes to FILE as a git patch") \
	X(DISCARD, "discard", 0, NULL, "throw the changes away for good") \
	X(NO_IGNORED, "no-ignored", 0, NULL, "with --apply, take only what status lists") \
	X(CLEAN, "clean", 0, NULL, "take only what status lists; all else is fresh") \
	X(NAME, "name", 0, "NAME", "a name for the sandbox, usable in place of its id") \
	X(TTL, "ttl", 0, "DUR", "let the sandbox expire this long after its last use") \
	X(DETACH, "detach", 0, NULL, "start the command as a job, and print the job's id") \
	X(SESSION, "session", 0, NULL, "survive the terminal; attach comes back") \
	X(NUL, "null", 'z', NULL, "end each entry with a NUL, and quote no path") \
	X(RELATIVE, "relative", 0, NULL, "print paths from the current directory") \
	X(STAT, "stat", 0, NULL, "count the changed lines of each file instead") \
	X(RENAMES, "find-renames", 'M', NULL, "show renames, as is the default on a terminal") \
	X(NO_RENAMES, "no-renames", 0, NULL, "show a rename as a removal and a new file") \
	X(IGNORE_SPACE, "ignore-all-space", 'w', NULL, "leave out changes of white space") \
	X(UNIFIED, "unified", 'U', "LINES", "show this many lines around each change, not 3") \
	X(COLOR, "color", 0, NULL, "colour and escape the patch, as on a terminal") \
	X(AGAINST, "against", 0, "ID", "compare with this sandbox's files instead of the base") \
	X(PICK, "patch", 'p', NULL, "ask about each hunk, as git add -p does") \
	X(DRY_RUN, "dry-run", 'n', NULL, "report what would happen, and change nothing") \
	X(MARKERS, "markers", 0, NULL, "write conflict markers instead of refusing") \
	X(REV, "rev", 0, "REV", "take the files from this commit") \
	X(SINCE, "since", 0, "CHECKPOINT", "compare with this checkpoint instead of the base") \
	X(UNTIL, "until", 0, "CHECKPOINT", "look at this checkpoint instead of the present") \
	X(CHECKPOINT, "checkpoint", 0, "CHECKPOINT", "take the files as they were then") \
	X(LABEL, "label", 0, "TEXT", "a note for history to show") \
	X(IGNORED, "ignored", 0, NULL, "take in the files that git would ignore") \
	X(READ_ONLY, "read-only", 0, NULL, "allow no writes, and leave out every .git") \
	X(BRANCH, "branch", 0, "BRANCH", "the branch to make, or to move forward") \
	X(FOLLOW, "follow", 'f', NULL, "go on printing as more arrives") \
	X(ALLOWED, "allowed", 0, NULL, "list the hosts that were reached instead") \
	X(DISALLOW, "remove", 0, NULL, "take these hosts out instead") \
	X(TRASH, "trash", 0, NULL, "list those in the trash instead") \
	X(HERE, "here", 0, NULL, "only those of this project") \
	X(ALL, "all", 0, NULL, "every sandbox, in place of IDs") \
	X(BASE, "base", 0, "DIR", "where the sandbox's base has moved to") \
	X(PLUGIN, "plugin", 0, "NAME", "only those of this plugin") \
	X(STATE, "state", 0, "running|stopped|orphaned", "only those in this state") \
	X(REMOVE, "remove", 0, "NAME", "remove this home and all that it holds") \
	X(OLDER_THAN, "older-than", 0, "DUR", \
	  "also remove sandboxes without work that were unused this long") \
	X(FORCE, "force", 0, NULL, "stop sparing work") \
	X(OS, "os", 0, "linux|macos|windows", "plan for this system") \
	X(LISTEN, "listen", 0, "ADDRESS", "where to listen: unix:PATH or HOST:PORT") \
	X(TOKEN_FILE, "token-file", 0, "FILE", "holds the bearer token, which TCP requires") \
	X(ALLOW_APPLY, "allow-apply", 0, NULL, "let requests apply, undo and fetch") \
	X(TEMPLATE, "template", 0, "PROFILE", "offer this profile as a template of E2B's API") \
	X(NODE, "node", 0, "NAME", "end each new id with -NAME, for a proxy to route by") \
	X(SANDBOX, "sandbox", 0, "ID", "work in this sandbox instead of a new one") \
	X(JSON, "json", 0, NULL, "report as JSON") \
	X(QUIET, "quiet", 'q', NULL, "write only errors and losses to stderr") \
	X(HELP, "help", 'h', NULL, "show the help of this verb")

#define FLAG_ID(id, ...) FLAG_##id,
enum flag_id { VERB_FLAGS(FLAG_ID) FLAG_COUNT };
/* clang-format on */

#define FLAG_BIT(flag) (UINT64_C(1) << (flag))
#define TAKES(id) FLAG_BIT(FLAG_##id)

enum {
	VERB_MAX_OPERANDS = 2,
};

struct operand {
	const char *name; /* "ID"; NULL past the last one */
	bool optional;
	bool repeats;
};

/* What main() opens before it calls a verb. */
enum verb_needs {
	NEEDS_NOTHING,
	NEEDS_STATE,
	NEEDS_SANDBOX, /* the state directory, and the sandbox that the first operand names */
};

struct invocation;

struct verb {
	const char *name;
	const char *heading; /* set on the first verb of each group */
	const char *summary;
	const char *description;
	struct operand operands[VERB_MAX_OPERANDS + 1];
	uint64_t flags;	    /* of TAKES(); every verb also takes --quiet and --help */
	uint64_t exclusive; /* those of which at most one may be given */
	unsigned scopes;    /* of enum sbx_option_scope: the library's options that it takes */
	bool takes_command;
	bool operand_starts_command; /* so the words after it are arguments, and may be none */
	bool in_session;	     /* on a terminal it always acts as with --session */
	bool relays_status;	     /* it exits as a command did, so its own failures are 125 */
	/* Returns the exit status, or a negative errno for main() to report. */
	int (*run)(struct invocation *call, struct sbx_error *err);
	enum verb_needs needs;
};

/* Without the dashes. */
const char *flag_name(enum flag_id flag);

enum option_group {
	OPTION_GROUP_VERB,
	OPTION_GROUP_POLICY,
	OPTION_GROUP_EXEC,
	OPTION_GROUP_COUNT,
};

/* A flag, or one of the library's options, as one verb sees it. */
struct verb_option {
	struct sbx_option_info info;
	char letter;	     /* of the short form, or 0 */
	const char *choices; /* "a|b|c" if a switch may be given one of those after "=", or NULL */
	enum option_group group;
	enum flag_id flag; /* in OPTION_GROUP_VERB */
};

/* Steps through the options of @verb. Start *@cursor at 0. False past the last one. */
bool verb_next_option(const struct verb *verb, size_t *cursor, struct verb_option *ret);

/* The next two return 0 or -ENOMEM. */

/* What follows the verb's name: " ID [--stat] [PATHSPEC...]". */
int synopsis_append_arguments(struct buffer *to, const struct verb *verb);
/* "-n, --dry-run", "--name NAME" */
int synopsis_append_option(struct buffer *to, const struct verb_option *option);
