/* The operations that show a sandbox's changes and history, drop them, or deliver them. */
#include "common/text.h"
#include "tools/cli/ignored.h"
#include "tools/operations/hunks.h"

static unsigned change_flags(const json_t *arguments)
{
	return (field_switch(arguments, "ignored") ? SBX_CHANGE_IGNORED : 0) |
	       (field_switch(arguments, "stat") ? SBX_DIFF_STAT : 0) |
	       (field_switch(arguments, "find_renames") ? SBX_DIFF_RENAMES : 0) |
	       (field_switch(arguments, "ignore_all_space") ? SBX_DIFF_IGNORE_SPACE : 0) |
	       (field_switch(arguments, "dry_run") ? SBX_APPLY_DRY_RUN : 0) |
	       (field_switch(arguments, "markers") ? SBX_APPLY_MARKERS : 0);
}

static int return_changes(struct call *call, struct sbx_error *err)
{
	json_int_t ignored = (json_int_t)sbx_changes_ignored(call->changes);
	char *report;

	int r = sbx_changes_json(call->changes, &report, err);
	if (r < 0)
		return r;
	return call_return(call,
			   json_pack("{s:o, s:I, s:o, s:o}", "changes", json_from_report(report),
				     "ignored", ignored, "ignored_paths",
				     ignored_to_json(call->changes), "notices",
				     json_text_list(&call->notices)),
			   err);
}

static void changes_to_text(struct call *call, size_t limit, struct buffer *to)
{
	const struct sbx_changes *changes = call->changes;
	_cleanup_free_ char *ignored = ignored_to_text(changes);
	size_t count = sbx_changes_count(changes), shown = 0;

	if (count == 0)
		buffer_append_string(to, "No changes.");
	for (; shown < count && to->size < limit; shown++) {
		buffer_printf(to, "%c\t", (char)sbx_changes_kind(changes, shown));
		text_append_quoted(to, sbx_changes_path(changes, shown));
		buffer_append_string(to, "\n");
	}
	if (sbx_changes_ignored(changes) > 0)
		strv_addf(&call->notices, "Ignored files left out: %zu. %s",
			  sbx_changes_ignored(changes), ignored ? ignored : "");
	if (shown < count)
		strv_add(&call->notices, "There is more: narrow it with pathspec.");
}

typedef int pathspec_fn(struct call *call, const char *const *pathspecs, unsigned flags,
			struct sbx_error *err);

/* Unless @run makes a result of its own, the result is call->changes. */
static int run_on_pathspecs(struct call *call, pathspec_fn *run, struct sbx_error *err)
{
	_cleanup_strv_ struct strv pathspecs = { 0 };

	int r = field_text_list(call->arguments, "pathspec", &pathspecs, err);
	if (r >= 0)
		r = run(call, strv_items(&pathspecs), change_flags(call->arguments), err);
	return r < 0 || call->result ? r : return_changes(call, err);
}

static int list_paths(struct call *call, const char *const *pathspecs, unsigned flags,
		      struct sbx_error *err)
{
	return sbx_status_between(call->sandbox, call_checkpoint(call, "since"),
				  call_checkpoint(call, "until"), pathspecs, flags, &call->changes,
				  err);
}

static int status(struct call *call, struct sbx_error *err)
{
	return run_on_pathspecs(call, list_paths, err);
}

static int hunks(struct call *call, struct sbx_error *err)
{
	return run_on_pathspecs(call, hunks_list, err);
}

static bool names_hunks(const struct call *call)
{
	return json_is_array(json_object_get(call->arguments, "hunks"));
}

static int apply_paths(struct call *call, const char *const *pathspecs, unsigned flags,
		       struct sbx_error *err)
{
	return sbx_apply_at(call->sandbox, call_checkpoint(call, "checkpoint"), pathspecs, flags,
			    &call->changes, err);
}

static int apply(struct call *call, struct sbx_error *err)
{
	return run_on_pathspecs(call, names_hunks(call) ? hunks_apply : apply_paths, err);
}

/* A client may not name a revision, which would show it files that are not in the base. */
static int restore_paths(struct call *call, const char *const *pathspecs, unsigned flags,
			 struct sbx_error *err)
{
	if (!pathspecs[0])
		return error_set(err, -EINVAL, "'pathspec' is empty; [\".\"] restores everything");
	return sbx_restore_at(call->sandbox, call_checkpoint(call, "checkpoint"), pathspecs, flags,
			      &call->changes, err);
}

static int restore(struct call *call, struct sbx_error *err)
{
	return run_on_pathspecs(call, names_hunks(call) ? hunks_drop : restore_paths, err);
}

static int checkpoint(struct call *call, struct sbx_error *err)
{
	int64_t number;

	int r = sbx_checkpoint(call->sandbox, field_text(call->arguments, "label"), &number, err);
	return r < 0 ? r : call_return(call, json_pack("{s:I}", "number", (json_int_t)number), err);
}

static int history(struct call *call, struct sbx_error *err)
{
	char *report;

	int r = sbx_history(call->sandbox, &report, err);
	if (r < 0)
		return r;
	return call_return(call, json_pack("{s:o}", "checkpoints", json_from_report(report)), err);
}

/* A line of JSON for each checkpoint. The newest come first, since the oldest matter least. */
static void history_to_text(struct call *call, size_t limit, struct buffer *to)
{
	const json_t *checkpoints = json_object_get(call->result, "checkpoints");
	size_t left = json_array_size(checkpoints);

	while (left > 0 && to->size < limit)
		if (json_append_line(to, json_array_get(checkpoints, --left), NULL) < 0)
			to->failed = true;
	if (left > 0)
		strv_addf(&call->notices, "Older checkpoints not shown: %zu.", left);
}

static int rollback(struct call *call, struct sbx_error *err)
{
	int r = sbx_rollback(call->sandbox, call_checkpoint(call, "checkpoint"), &call->changes,
			     err);

	return r < 0 ? r : return_changes(call, err);
}

static int undo(struct call *call, struct sbx_error *err)
{
	int r = sbx_undo(call->service->sbx, call->ref, &call->changes, err);

	return r < 0 ? r : return_changes(call, err);
}

static int write_patch(void *userdata, const void *data, size_t size)
{
	const struct output_sink *sink = userdata;

	return sink->write(sink->userdata, SBX_STDOUT, data, size);
}

static int write_diff(struct call *call, const char *const *pathspecs, unsigned flags,
		      struct sbx_error *err)
{
	struct sbx_diff_options options = SBX_DIFF_OPTIONS_INIT;
	const char *against = field_text(call->arguments, "against");
	uint64_t context = field_number_or(call->arguments, "unified", options.context);
	struct shared_sandbox *other = NULL;

	int r = against ? service_open_sandbox(call->service, against, true, &other, err) : 0;
	if (r < 0)
		return r;

	options.since = call_checkpoint(call, "since");
	options.until = call_checkpoint(call, "until");
	options.against = other ? other->sandbox : NULL;
	options.context = context < INT32_MAX ? (unsigned)context : INT32_MAX;
	r = sbx_diff_with(call->sandbox, &options, pathspecs, flags, write_patch, &call->sink, err);
	shared_sandbox_unref(other);
	return r;
}

static int diff_paths(struct call *call, const char *const *pathspecs, unsigned flags,
		      struct sbx_error *err)
{
	int left_out = write_diff(call, pathspecs, flags, err);
	if (left_out < 0)
		return left_out;

	/* A diff that gave no notice left nothing out. */
	int r = call->notices.count > 0
			? list_paths(call, pathspecs, flags & SBX_CHANGE_IGNORED, err)
			: 0;
	if (r < 0)
		return r;
	return call_return(call,
			   json_pack("{s:i, s:o}", "left_out", left_out, "ignored_paths",
				     call->changes ? ignored_to_json(call->changes) : json_array()),
			   err);
}

static int diff(struct call *call, struct sbx_error *err)
{
	return run_on_pathspecs(call, diff_paths, err);
}

static int fetch(struct call *call, struct sbx_error *err)
{
	return sbx_fetch(call->sandbox, field_text(call->arguments, "branch"), &call->report, err);
}

/* clang-format off */
#define PATHSPEC(presence) \
	presence("pathspec", TEXT_LIST, .help = "Only these paths, written as for git.")
#define SELECTION PATHSPEC(OPTIONAL), OPTIONAL("ignored", SWITCH)
#define BETWEEN OPTIONAL("since", NUMBER), OPTIONAL("until", NUMBER)
#define HUNKS OPTIONAL("hunks", TEXT_LIST, \
	.help = "Only these files and hunks, by the ids that listing the hunks gave.")
#define CHANGES AN_OBJECT(SCHEMA("Changes", \
	REQUIRED("changes", OBJECT_LIST, .schema = SCHEMA(NULL, \
		REQUIRED("status", TEXT, .choices = "A|M|D|T|U", \
			 .help = "U: applied with conflict markers."), \
		REQUIRED("path", TEXT))), \
	REQUIRED("ignored", NUMBER, .help = "How many ignored files were left out."), \
	REQUIRED("ignored_paths", TEXT_LIST, .help = "The first of their topmost paths."), \
	REQUIRED("notices", TEXT_LIST, .help = "Warnings for a person.")))

const struct operation change_operations[] = {
	{
		.name = "status", .verb = "status", .route = "GET /api/sandboxes/{id}/status",
		.tool = "status",
		.summary = "List the changes",
		.description = "Lists the paths that the sandbox has added (A), modified (M), "
			       "deleted (D) or given another type (T).",
		.takes = SCHEMA(NULL, SELECTION, BETWEEN),
		.gives = CHANGES,
		.run = status, .to_text = changes_to_text,
		.flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "diff", .verb = "diff", .route = "GET /api/sandboxes/{id}/diff",
		.tool = "diff",
		.summary = "Show the changes",
		.description = "Gives the sandbox's changes as a git patch.",
		.takes = SCHEMA(NULL, SELECTION, BETWEEN, OPTIONAL("stat", SWITCH),
				OPTIONAL("find_renames", SWITCH, .help = "Show renames."),
				OPTIONAL("ignore_all_space", SWITCH), OPTIONAL("unified", NUMBER),
				OPTIONAL("against", TEXT)),
		.output = OUTPUT_PATCH,
		.run = diff, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "hunks", .route = "GET /api/sandboxes/{id}/hunks",
		.summary = "List the changes hunk by hunk",
		.description = "Each file and hunk has an id for apply and restore, which lasts "
			       "until the file changes. It is null if the file cannot be shown.",
		.takes = SCHEMA(NULL, PATHSPEC(OPTIONAL),
			OPTIONAL("ignored", SWITCH, .help = "Take in the files that git would ignore."),
			OPTIONAL("until", NUMBER, .help = "Look at this checkpoint.")),
		.gives = AN_OBJECT(SCHEMA("Hunks",
			REQUIRED("files", OBJECT_LIST, .schema = SCHEMA(NULL, NULLABLE("id", TEXT),
				REQUIRED("status", TEXT, .choices = "A|M|D|T|R"),
				REQUIRED("path", TEXT), NULLABLE("old_path", TEXT),
				REQUIRED("executable", SWITCH),
				NULLABLE("run_by", TEXT, .help = "A tool that may run it unasked."),
				REQUIRED("hunks", OBJECT_LIST, .schema = SCHEMA(NULL,
					NULLABLE("id", TEXT), REQUIRED("header", TEXT),
					REQUIRED("text", DATA, .help = "Lines as in a patch, or a "
						 "note that starts with '*'."))))),
			REQUIRED("ignored", NUMBER, .help = "How many ignored files were left out."))),
		.run = hunks, .flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "restore", .verb = "restore", .route = "POST /api/sandboxes/{id}/restore",
		.takes = SCHEMA(NULL, PATHSPEC(REQUIRED), OPTIONAL("ignored", SWITCH),
				OPTIONAL("checkpoint", NUMBER), HUNKS),
		.gives = CHANGES,
		.run = restore, .flags = OPERATION_OPENS_SANDBOX,
	},
	{
		.name = "apply", .verb = "apply", .route = "POST /api/sandboxes/{id}/apply",
		.description = "Fails with conflict if a merge fails, or if a command is running "
			       "and a path has changed since diff last showed it.",
		.takes = SCHEMA(NULL, SELECTION, OPTIONAL("dry_run", SWITCH),
				OPTIONAL("markers", SWITCH), OPTIONAL("checkpoint", NUMBER), HUNKS),
		.gives = CHANGES,
		.run = apply, .flags = OPERATION_OPENS_SANDBOX | OPERATION_WRITES_BASE,
	},
	{
		.name = "undo", .verb = "undo", .route = "POST /api/sandboxes/{id}/undo",
		.gives = CHANGES,
		.run = undo, .flags = OPERATION_WRITES_BASE,
	},
	{
		.name = "fetch", .verb = "fetch", .route = "POST /api/sandboxes/{id}/fetch",
		.takes = SCHEMA(NULL, OPTIONAL("branch", TEXT)),
		.gives = AN_OBJECT(SCHEMA(NULL, NULLABLE("branch", TEXT), NULLABLE("commit", TEXT),
					  REQUIRED("commits", NUMBER))),
		.run = fetch, .flags = OPERATION_OPENS_SANDBOX | OPERATION_WRITES_BASE,
	},
	{
		.name = "checkpoint", .verb = "checkpoint",
		.route = "POST /api/sandboxes/{id}/checkpoint", .tool = "checkpoint",
		.summary = "Take a checkpoint",
		.description = "Marks the workspace as it is now, and gives a number that "
			       "rollback, status and diff take.",
		.takes = SCHEMA(NULL, OPTIONAL("label", TEXT)),
		.gives = AN_OBJECT(SCHEMA(NULL, REQUIRED("number", NUMBER))),
		.run = checkpoint, .flags = OPERATION_OPENS_SANDBOX | OPERATION_CREATES,
	},
	{
		.name = "history", .verb = "history", .route = "GET /api/sandboxes/{id}/history",
		.tool = "history",
		.description = "Lists the checkpoints, with the programs that wrote each step. "
			       "Each command that changes something ends in one, and 0 is the start.",
		.gives = AN_OBJECT(SCHEMA("History", REQUIRED("checkpoints", OBJECT_LIST,
			.schema = SCHEMA(NULL, REQUIRED("number", NUMBER), REQUIRED("at_ms", NUMBER),
				NULLABLE("label", TEXT), REQUIRED("automatic", SWITCH),
				REQUIRED("files", NUMBER), REQUIRED("programs", TEXT_LIST),
				OPTIONAL("left_out", TEXT_LIST,
					 .help = "Large files that it does not hold."))))),
		.run = history, .to_text = history_to_text,
		.flags = OPERATION_OPENS_SANDBOX | OPERATION_READS_ONLY,
	},
	{
		.name = "rollback", .verb = "rollback", .route = "POST /api/sandboxes/{id}/rollback",
		.tool = "rollback",
		.description = "Makes the workspace what it was at a checkpoint, and lists the "
			       "paths that this changed. It takes a checkpoint first, so it can be "
			       "taken back.",
		.takes = SCHEMA(NULL, OPTIONAL("checkpoint", NUMBER,
			.help = "Without it, the last step is taken back.")),
		.gives = CHANGES,
		.run = rollback, .to_text = changes_to_text, .flags = OPERATION_OPENS_SANDBOX,
	},
	{ 0 },
};
/* clang-format on */
