/* A snapshot is a fork that runs nothing. A sandbox made from it is a fork of that. */
#include "common/clock.h"
#include "common/name.h"
#include "common/text.h"
#include "tools/e2b/call.h"

#define SNAPSHOT_NOTE "e2b-snapshot"

static json_t *describe(const char *id, const char *name)
{
	return json_pack("{s:s, s:[s*]}", "snapshotID", id, "names", name);
}

static bool is_called(const char *ref, const char *id, const json_t *note)
{
	const char *name = field_text(note, "name");

	return streq(ref, id) || (name && streq(ref, name));
}

/* Of several with one name, the newest is meant. */
int snapshot_open(struct e2b *e2b, const char *ref, struct sbx_sandbox **ret,
		  struct machine_size *ret_size, struct sbx_error *err)
{
	_cleanup_json_ json_t *notes = NULL;
	const char *id, *found = NULL;
	json_t *note, *newest = NULL;

	int r = notes_load(e2b->service->sbx, SNAPSHOT_NOTE, &notes, err);
	if (r < 0)
		return r;

	json_object_foreach(notes, id, note) {
		if (is_called(ref, id, note) &&
		    field_number(note, "made_at_ms") >= field_number(newest, "made_at_ms")) {
			found = id;
			newest = note;
		}
	}
	if (!found)
		return error_set(
			err, -ENOENT,
			"there is no template or snapshot '%.200s'; use 'base', or start the "
			"server with --template PROFILE",
			ref);

	ret_size->memory_mib = (json_int_t)field_number(newest, "memory_mib");
	ret_size->disk_mib = (json_int_t)field_number(newest, "disk_mib");
	return sandbox_open_exactly(e2b->service->sbx, found, ret, err);
}

static int take_snapshot(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *copy = NULL;
	const char *name = field_text(call->message, "name");
	const struct machine_size *size = &call->record.size;

	int r = name ? name_check(name, err) : 0;
	if (r >= 0 && name && template_find(call->e2b, name))
		return error_set(err, -EEXIST,
				 "'%s' is a template of the server; choose another name", name);
	if (r >= 0)
		r = sbx_fork(call->sandbox, NULL, NULL, 0, 0, &copy, err);
	if (r < 0)
		return r;

	r = note_save(copy, SNAPSHOT_NOTE,
		      json_pack("{s:s, s:s?, s:I, s:I, s:I}", "origin", call->id, "name", name,
				"made_at_ms", (json_int_t)wall_ms(), "memory_mib", size->memory_mib,
				"disk_mib", size->disk_mib),
		      err);
	if (r < 0) {
		sbx_dispose(copy, 0, NULL);
		return r;
	}
	return call_reply(call, HTTP_STATUS_CREATED, describe(sbx_sandbox_id(copy), name), err);
}

static int list_snapshots(struct e2b_call *call, struct sbx_error *err)
{
	const char *origin = field_text(call->query, "sandboxID");
	const char *ref = field_text(call->query, "name"), *id;
	_cleanup_json_ json_t *notes = NULL, *items = json_array();
	json_t *note;

	int r = notes_load(call->e2b->service->sbx, SNAPSHOT_NOTE, &notes, err);
	if (r < 0)
		return r;

	json_object_foreach(notes, id, note) {
		if ((origin && !streq(origin, field_text(note, "origin") ?: "")) ||
		    (ref && !is_called(ref, id, note)))
			continue;

		json_t *item = json_pack("[o, o]", page_key(field_number(note, "made_at_ms"), id),
					 describe(id, field_text(note, "name")));
		if (json_array_append_new(items, item) < 0)
			return error_oom(err);
	}
	return reply_page(call, items, err);
}

/* A name takes all that have it, or an older one would serve as the template from then on. */
static int delete_snapshot(struct e2b_call *call, struct sbx_error *err)
{
	struct sbx *sbx = call->e2b->service->sbx;
	_cleanup_json_ json_t *notes = NULL;
	bool found = false;
	const char *id;
	json_t *note;

	if (template_find(call->e2b, call->id))
		return error_set(err, -EPERM, "'%s' is a template of the server, not a snapshot",
				 call->id);

	call->request->reply.status = HTTP_STATUS_NO_CONTENT;

	int r = notes_load(sbx, SNAPSHOT_NOTE, &notes, err);
	json_object_foreach(notes, id, note) {
		if (r >= 0 && is_called(call->id, id, note)) {
			found = true;
			r = sbx_destroy(sbx, id, err);
		}
	}
	return r < 0 || found ? r
			      : error_set(err, -ENOENT, "there is no snapshot '%.200s'", call->id);
}

const struct e2b_route snapshot_routes[] = {
	{ "POST", "/sandboxes/{id}/snapshots", take_snapshot, ROUTE_OPENS_SANDBOX,
	  .takes = FIELDS(OPTIONAL("name", TEXT)) },
	{ "GET", "/snapshots", .run = list_snapshots },
	{ "DELETE", "/templates/{id}", .run = delete_snapshot },
	{ 0 },
};
