/* The routes that show a sandbox's changes, drop them, or deliver them. */
#include "tools/serve/handlers.h"

enum {
	MAX_DIFF_MIB = 256,
};

/* The sandbox of a request, and which of its changes the request means. */
struct selection {
	struct lease *lease;
	struct strv pathspecs;
	unsigned flags;
};

static void selection_clear(struct selection *selection)
{
	strv_clear(&selection->pathspecs);
	lease_release(selection->lease);
}

static int selection_read(struct call *call, struct selection *out, struct sbx_error *err)
{
	static const struct {
		const char *name;
		enum sbx_change_flags flag;
	} switches[] = {
		{ "ignored", SBX_CHANGE_IGNORED },
		{ "stat", SBX_DIFF_STAT },
		{ "dry_run", SBX_APPLY_DRY_RUN },
		{ "markers", SBX_APPLY_MARKERS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (field_switch(call->fields, switches[i].name))
			out->flags |= switches[i].flag;

	int r = field_text_list(call->fields, "pathspec", &out->pathspecs, err);
	return r < 0 ? r : service_lease(call->service, call->ref, &out->lease, err);
}

/* Takes @changes. */
static int reply_changes(struct call *call, struct sbx_changes *changes, struct sbx_error *err)
{
	json_int_t ignored = (json_int_t)sbx_changes_ignored(changes);
	char *report;
	int r = sbx_changes_json(changes, &report, err);

	sbx_changes_free(changes);
	if (r < 0)
		return r;
	return reply_json(&call->reply,
			  json_pack("{s:o, s:I, s:o}", "changes", report_to_json(report), "ignored",
				    ignored, "notices", json_text_list(&call->notices)),
			  err);
}

typedef int selecting_fn(struct sbx_sandbox *sandbox, const char *const *pathspecs, unsigned flags,
			 struct sbx_changes **ret, struct sbx_error *err);

static int act_on_selection(struct call *call, selecting_fn *act, struct sbx_error *err)
{
	_cleanup_(selection_clear) struct selection selection = { 0 };
	struct sbx_changes *changes = NULL;

	int r = selection_read(call, &selection, err);
	if (r >= 0)
		r = act(selection.lease->sandbox, strv_items(&selection.pathspecs), selection.flags,
			&changes, err);
	return r < 0 ? r : reply_changes(call, changes, err);
}

int handle_status(struct call *call, struct sbx_error *err)
{
	return act_on_selection(call, sbx_status, err);
}

int handle_apply(struct call *call, struct sbx_error *err)
{
	return act_on_selection(call, sbx_apply, err);
}

/* A request names no revision: that would show it a base that the server was not given. */
static int restore_originals(struct sbx_sandbox *sandbox, const char *const *pathspecs,
			     unsigned flags, struct sbx_changes **ret, struct sbx_error *err)
{
	if (!pathspecs[0])
		return error_set(err, -EINVAL, "'pathspec' is empty; [\".\"] restores everything");
	return sbx_restore(sandbox, pathspecs, NULL, flags, ret, err);
}

int handle_restore(struct call *call, struct sbx_error *err)
{
	return act_on_selection(call, restore_originals, err);
}

int handle_undo(struct call *call, struct sbx_error *err)
{
	struct sbx_changes *changes;
	int r = sbx_undo(call->service->sbx, call->ref, &changes, err);

	return r < 0 ? r : reply_changes(call, changes, err);
}

static int append_patch(void *userdata, const void *data, size_t size)
{
	struct buffer *body = userdata;

	if (body->size + size > (size_t)MAX_DIFF_MIB << 20)
		return -EFBIG;
	return buffer_append(body, data, size);
}

/* The patch is whole before it is sent, so a failure is a status and never half a patch. */
int handle_diff(struct call *call, struct sbx_error *err)
{
	_cleanup_(selection_clear) struct selection selection = { 0 };

	int r = selection_read(call, &selection, err);
	if (r >= 0)
		r = sbx_diff(selection.lease->sandbox, strv_items(&selection.pathspecs),
			     selection.flags, append_patch, &call->reply.body, err);
	if (r == -EFBIG)
		return error_set(err, r, "the patch is over %d MiB; narrow it with 'pathspec'",
				 MAX_DIFF_MIB);
	if (r < 0)
		return r;

	call->reply.media_type = "text/x-diff";
	call->reply.left_out = (unsigned)r;
	return 0;
}

int handle_fetch(struct call *call, struct sbx_error *err)
{
	_cleanup_lease_ struct lease *lease = NULL;
	char *report = NULL;

	int r = service_lease(call->service, call->ref, &lease, err);
	if (r >= 0)
		r = sbx_fetch(lease->sandbox, field_text(call->fields, "branch"), &report, err);
	return r < 0 ? r : reply_report(&call->reply, report, err);
}
