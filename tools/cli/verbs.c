/* The table of verbs, and the table of their own options. */
#include "tools/cli/verbs.h"

#include "common/error.h"
#include "common/text.h"

struct flag {
	const char *name;
	const char *argument;
	const char *help;
	char letter;
};

static const struct flag flags[FLAG_COUNT] = {
	[FLAG_KEEP] = { "keep", NULL, "keep the sandbox until it is destroyed", 0 },
	[FLAG_APPLY] = { "apply", NULL, "apply the changes if the command exits with 0", 0 },
	[FLAG_PATCH] = { "patch", "FILE", "write the changes to FILE as a git patch", 0 },
	[FLAG_DISCARD] = { "discard", NULL, "throw the changes away", 0 },
	[FLAG_CLEAN] = { "clean", NULL, "take only what status lists; all else is fresh", 0 },
	[FLAG_NAME] = { "name", "NAME", "a name for the sandbox, usable in place of its id", 0 },
	[FLAG_TTL] = { "ttl", "DUR", "let the sandbox expire this long after its last use", 0 },
	[FLAG_DETACH] = { "detach", NULL, "start the command as a job, and print the job's id", 0 },
	[FLAG_NUL] = { "null", NULL, "end each entry with a NUL, and quote no path", 'z' },
	[FLAG_STAT] = { "stat", NULL, "count the changed lines of each file instead", 0 },
	[FLAG_DRY_RUN] = { "dry-run", NULL, "report what would happen, and change nothing", 'n' },
	[FLAG_MARKERS] = { "markers", NULL, "write conflict markers instead of refusing", 0 },
	[FLAG_REV] = { "rev", "REV", "take the files from this commit", 0 },
	[FLAG_IGNORED] = { "ignored", NULL, "take in the files that git would ignore", 0 },
	[FLAG_BRANCH] = { "branch", "BRANCH", "the name of the new branch", 0 },
	[FLAG_FOLLOW] = { "follow", NULL, "go on printing as more arrives", 'f' },
	[FLAG_PLUGIN] = { "plugin", "NAME", "only those of this plugin", 0 },
	[FLAG_STATE] = { "state", "running|stopped|orphaned", "only those in this state", 0 },
	[FLAG_REMOVE] = { "remove", "NAME", "remove this home and all that it holds", 0 },
	[FLAG_OLDER_THAN] = { "older-than", "DUR",
			      "also remove sandboxes without work that were unused this long", 0 },
	[FLAG_FORCE] = { "force", NULL, "stop sparing work", 0 },
	[FLAG_OS] = { "os", "linux|macos|windows", "plan for this system", 0 },
	[FLAG_LISTEN] = { "listen", "ADDRESS", "where to listen: unix:PATH or HOST:PORT", 0 },
	[FLAG_TOKEN_FILE] = { "token-file", "FILE", "holds the bearer token, which TCP requires",
			      0 },
	[FLAG_ALLOW_APPLY] = { "allow-apply", NULL, "let requests apply, undo and fetch", 0 },
	[FLAG_SANDBOX] = { "sandbox", "ID", "work in this sandbox instead of a new one", 0 },
	[FLAG_JSON] = { "json", NULL, "report as JSON", 0 },
	[FLAG_QUIET] = { "quiet", NULL, "write nothing but errors to stderr", 'q' },
	[FLAG_HELP] = { "help", NULL, "show the help of this verb", 'h' },
};

#define TAKES(name) FLAG_BIT(FLAG_##name)

/* clang-format off */
#define ONE(name)          { name, .optional = false, .repeats = false }
#define AT_MOST_ONE(name)  { name, .optional = true,  .repeats = false }
#define AT_LEAST_ONE(name) { name, .optional = false, .repeats = true }
#define ANY_NUMBER(name)   { name, .optional = true,  .repeats = true }

const struct verb verbs[VERB_COUNT] = {
	[VERB_RUN] = {
		.heading = "Run commands",
		.name = "run",
		.summary = "run a command in a new sandbox",
		.description =
			"The sandbox is removed when the command ends, unless it holds work: "
			"unapplied changes or unfetched commits. Then run asks what to do if it is "
			"on a terminal, and otherwise keeps the sandbox for a day. --keep, --apply, "
			"--patch and --discard answer in advance; give at most one. What --apply "
			"or --patch did not deliver is still work.",
		.flags = TAKES(KEEP) | TAKES(APPLY) | TAKES(PATCH) | TAKES(DISCARD) | TAKES(NAME) |
			 TAKES(TTL) | TAKES(JSON),
		.exclusive = TAKES(KEEP) | TAKES(APPLY) | TAKES(PATCH) | TAKES(DISCARD),
		.scopes = SBX_OPTION_POLICY | SBX_OPTION_COMMAND,
		.takes_command = true,
		.relays_status = true,
	},
	[VERB_CREATE] = {
		.name = "create",
		.summary = "make a sandbox, and print its id",
		.description =
			"It stays until it is destroyed, or until its --ttl has passed since its "
			"last use. Creating a name again with the same options prints the same id.",
		.flags = TAKES(NAME) | TAKES(TTL) | TAKES(JSON),
		.scopes = SBX_OPTION_POLICY,
	},
	[VERB_EXEC] = {
		.name = "exec",
		.summary = "run a command in an existing sandbox",
		.description =
			"The commands of one sandbox share its workspace, home, /tmp and loopback. "
			"When a command ends, so does every process that it started.",
		.operands = { ONE("ID") },
		.flags = TAKES(DETACH) | TAKES(JSON),
		.scopes = SBX_OPTION_COMMAND,
		.takes_command = true,
		.relays_status = true,
	},
	[VERB_STATUS] = {
		.heading = "Review changes",
		.name = "status",
		.summary = "list the paths that a sandbox changed",
		.description =
			"Each line is A (added), M (modified), D (deleted) or T (another type), a "
			"tab and the path. Edits made on the host are never listed.",
		.operands = { ONE("ID"), ANY_NUMBER("PATHSPEC") },
		.flags = TAKES(NUL) | TAKES(IGNORED) | TAKES(JSON),
		.exclusive = TAKES(NUL) | TAKES(JSON),
	},
	[VERB_DIFF] = {
		.name = "diff",
		.summary = "show the changes as a git patch",
		.description =
			"On a terminal the patch is coloured and paged, and control characters in "
			"it are escaped. Anywhere else it is exact, and fit for git apply.",
		.operands = { ONE("ID"), ANY_NUMBER("PATHSPEC") },
		.flags = TAKES(STAT) | TAKES(IGNORED) | TAKES(JSON),
	},
	[VERB_APPLY] = {
		.name = "apply",
		.summary = "write the changes to the base",
		.description =
			"It is all or nothing. Where the host changed the same file, the two are "
			"merged; on a conflict nothing is written. With --markers the conflicts "
			"are written into the files, listed as U, and the exit status is 1.",
		.operands = { ONE("ID"), ANY_NUMBER("PATHSPEC") },
		.flags = TAKES(DRY_RUN) | TAKES(MARKERS) | TAKES(IGNORED) | TAKES(JSON),
	},
	[VERB_UNDO] = {
		.name = "undo",
		.summary = "take the last apply back",
		.description =
			"It works for a day, even after the sandbox is gone, and refuses to "
			"overwrite later edits.",
		.operands = { ONE("ID") },
		.flags = TAKES(JSON),
	},
	[VERB_RESTORE] = {
		.name = "restore",
		.summary = "drop the sandbox's changes to some paths",
		.description =
			"Matching files go back to the base's version, and new ones are removed. "
			"It prints the paths that it restored.",
		.operands = { ONE("ID"), AT_LEAST_ONE("PATHSPEC") },
		.flags = TAKES(REV) | TAKES(IGNORED) | TAKES(JSON),
	},
	[VERB_READ] = {
		.name = "read",
		.summary = "copy a file of the workspace to stdout",
		.description = "On a terminal, control characters in the file are escaped.",
		.operands = { ONE("ID"), ONE("PATH") },
	},
	[VERB_WRITE] = {
		.name = "write",
		.summary = "copy stdin to a file of the workspace",
		.description = "Missing parent directories are created.",
		.operands = { ONE("ID"), ONE("PATH") },
	},
	[VERB_FORK] = {
		.name = "fork",
		.summary = "copy a sandbox, and print the new id",
		.description =
			"The copy has the workspace, home, native directories and private git of "
			"its origin. POLICY options go on top of the origin's.",
		.operands = { ONE("ID") },
		.flags = TAKES(CLEAN) | TAKES(NAME) | TAKES(TTL) | TAKES(JSON),
		.scopes = SBX_OPTION_POLICY,
	},
	[VERB_FETCH] = {
		.name = "fetch",
		.summary = "bring the sandbox's commits to a new branch of the base",
		.description =
			"It is for sandboxes with --git private, and prints the name of the branch. "
			"Commits that touch a protected or hidden path are refused.",
		.operands = { ONE("ID") },
		.flags = TAKES(BRANCH) | TAKES(JSON),
	},
	[VERB_MOUNT] = {
		.name = "mount",
		.summary = "show the workspace in a directory of the host",
		.description = "It stays there until the sandbox is stopped or destroyed.",
		.operands = { ONE("ID"), ONE("DIR") },
	},
	[VERB_JOBS] = {
		.heading = "Follow jobs",
		.name = "jobs",
		.summary = "list the jobs of one sandbox, or of all",
		.description = "A job is a command started by exec --detach, or through a server.",
		.operands = { AT_MOST_ONE("ID") },
		.flags = TAKES(JSON),
	},
	[VERB_OUTPUT] = {
		.name = "output",
		.summary = "print what a job has written",
		.description =
			"Its stdout goes to stdout and its stderr to stderr. On a terminal, control "
			"characters are escaped.",
		.operands = { ONE("JOB") },
		.flags = TAKES(FOLLOW) | TAKES(JSON),
	},
	[VERB_WAIT] = {
		.name = "wait",
		.summary = "wait for a job, and exit as it did",
		.description = "Interrupting the wait leaves the job running.",
		.operands = { ONE("JOB") },
		.flags = TAKES(JSON),
		.relays_status = true,
	},
	[VERB_KILL] = {
		.name = "kill",
		.summary = "end a job and all that it started",
		.description = "A job that has already ended is no failure.",
		.operands = { ONE("JOB") },
		.flags = TAKES(JSON),
	},
	[VERB_LIST] = {
		.heading = "Manage sandboxes",
		.name = "list",
		.summary = "list the sandboxes",
		.description = "An orphaned sandbox is one whose owner died without removing it.",
		.flags = TAKES(PLUGIN) | TAKES(STATE) | TAKES(JSON),
	},
	[VERB_INSPECT] = {
		.name = "inspect",
		.summary = "show a sandbox's policy, processes, size and changes",
		.description = "It shows the names of passed variables, never their values.",
		.operands = { ONE("ID") },
		.flags = TAKES(JSON),
	},
	[VERB_LOG] = {
		.name = "log",
		.summary = "show what a sandbox was refused",
		.description =
			"Repeats are counted. With --json there is one object a line. --follow "
			"ends when the sandbox is gone.",
		.operands = { ONE("ID") },
		.flags = TAKES(FOLLOW) | TAKES(JSON),
	},
	[VERB_HOMES] = {
		.name = "homes",
		.summary = "list or remove the homes that outlast their sandboxes",
		.description = "They come from the POLICY option --home, and sweep spares them.",
		.flags = TAKES(PLUGIN) | TAKES(REMOVE) | TAKES(JSON),
	},
	[VERB_STOP] = {
		.name = "stop",
		.summary = "end a sandbox's commands, and unmount its workspace",
		.description = "Its files stay, and the next command starts it again.",
		.operands = { ONE("ID") },
	},
	[VERB_DESTROY] = {
		.name = "destroy",
		.summary = "remove sandboxes, with any work in them",
		.description = "A sandbox that is already gone is no failure.",
		.operands = { AT_LEAST_ONE("ID") },
		.flags = TAKES(JSON),
	},
	[VERB_SWEEP] = {
		.name = "sweep",
		.summary = "remove expired and orphaned sandboxes",
		.description =
			"An orphan with work in it is spared for a day. A sandbox in which a "
			"command is running is never swept.",
		.flags = TAKES(DRY_RUN) | TAKES(OLDER_THAN) | TAKES(FORCE) | TAKES(JSON),
	},
	[VERB_PLAN] = {
		.heading = "Check and serve",
		.name = "plan",
		.summary = "show what run would launch, and run nothing",
		.description =
			"It shows the provider, its arguments, the mounts, the names of the "
			"variables, and whether the network boundary is hard.",
		.flags = TAKES(OS) | TAKES(JSON),
		.scopes = SBX_OPTION_POLICY | SBX_OPTION_COMMAND,
		.takes_command = true,
	},
	[VERB_DOCTOR] = {
		.name = "doctor",
		.summary = "try each thing that sbx needs of this machine",
		.description = "It prints the cure for each failure, and exits with 1 if run would fail.",
		.flags = TAKES(JSON),
	},
	[VERB_SERVE] = {
		.name = "serve",
		.summary = "run commands for other programs, over HTTP",
		.description =
			"A request can narrow POLICY and never widen it. On SIGTERM the server "
			"removes its socket, and its sandbox unless that holds work.",
		.flags = TAKES(LISTEN) | TAKES(TOKEN_FILE) | TAKES(ALLOW_APPLY),
		.scopes = SBX_OPTION_POLICY,
	},
	[VERB_MCP] = {
		.name = "mcp",
		.summary = "offer one sandbox to an agent, by the Model Context Protocol",
		.description =
			"It speaks on stdin and stdout. The agent can run commands, read and write "
			"files and see its changes; applying them stays with you.",
		.flags = TAKES(SANDBOX) | TAKES(NAME),
		.scopes = SBX_OPTION_POLICY,
	},
	[VERB_HELP] = {
		.name = "help",
		.summary = "list the verbs, or explain one",
		.description = "Every verb also takes --help.",
		.operands = { AT_MOST_ONE("VERB") },
	},
};
/* clang-format on */

int verb_find(const char *name, const struct verb **ret, struct sbx_error *err)
{
	const char *names[VERB_COUNT + 1] = { 0 };

	if (!name)
		return error_set(err, -EINVAL, "a verb is missing; 'sbxctl help' lists them");
	for (size_t i = 0; i < VERB_COUNT; i++) {
		if (streq(verbs[i].name, name)) {
			*ret = &verbs[i];
			return 0;
		}
		names[i] = verbs[i].name;
	}

	if (name[0] == '-')
		return error_set(err, -EINVAL,
				 "a verb must come before '%s'; 'sbxctl help' lists them", name);

	const char *nearest = text_nearest(name, names);
	if (nearest)
		return error_set(err, -EINVAL, "there is no verb '%s'; did you mean '%s'?", name,
				 nearest);
	return error_set(err, -EINVAL, "there is no verb '%s'; 'sbxctl help' lists them", name);
}

const char *flag_name(enum flag_id flag)
{
	return flags[flag].name;
}

bool verb_next_option(const struct verb *verb, size_t *cursor, struct verb_option *ret)
{
	const uint64_t taken = verb->flags | TAKES(QUIET) | TAKES(HELP);
	const struct sbx_option_info *info;

	while (*cursor < FLAG_COUNT) {
		enum flag_id id = (*cursor)++;
		const struct flag *flag = &flags[id];

		if (!(taken & FLAG_BIT(id)))
			continue;
		*ret = (struct verb_option){
			.info = { .name = flag->name,
				  .argument = flag->argument,
				  .help = flag->help },
			.letter = flag->letter,
			.group = OPTION_GROUP_VERB,
			.flag = id,
		};
		return true;
	}
	while ((info = sbx_option_at((*cursor)++ - FLAG_COUNT))) {
		unsigned scopes = info->scope & verb->scopes;

		if (!scopes)
			continue;
		/* One of both scopes goes to the policy, so that a kept sandbox has it too. */
		*ret = (struct verb_option){
			.info = *info,
			.group = scopes & SBX_OPTION_POLICY ? OPTION_GROUP_POLICY
							    : OPTION_GROUP_EXEC,
		};
		return true;
	}
	return false;
}
