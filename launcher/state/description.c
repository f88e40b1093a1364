/* The JSON of a sandbox's description. */
#include "launcher/state/description.h"

#include <string.h>

#include "common/file.h"
#include "common/name.h"
#include "launcher/state/activity.h"
#include "launcher/state/ids.h"

enum {
	DESCRIPTION_VERSION = 1,
	DESCRIPTION_MAX_SIZE = 16 << 20,
};

static int describe(const struct sbx_sandbox *sandbox, const struct lifetime *lifetime, char **ret,
		    struct sbx_error *err)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	_cleanup_json_ json_t *json = json_pack(
		"{si ss? sI sI sb sI si sb so so}", "version", DESCRIPTION_VERSION, "name",
		sandbox->spec.name, "created_at_ms", (json_int_t)lifetime->created_at_ms, "ttl_ms",
		(json_int_t)lifetime->ttl_ms, "ttl_is_grace", lifetime->ttl_is_grace,
		"orphaned_at_ms", (json_int_t)lifetime->orphaned_at_ms, "owner_pid",
		(int)lifetime->owner_pid, "discard", lifetime->discard, "policy",
		policy_to_json(spec->policy), "repository", repository_to_json(spec->repository));

	return json_to_text(json, ret, err);
}

int sandbox_description_text(const struct sbx_sandbox *sandbox, char **ret, struct sbx_error *err)
{
	return describe(sandbox, &sandbox->lifetime, ret, err);
}

int sandbox_write_description(const struct sbx_sandbox *sandbox, const struct lifetime *lifetime,
			      unsigned flags, struct sbx_error *err)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	_cleanup_free_ char *text = NULL;

	int r = describe(sandbox, lifetime, &text, err);
	if (r < 0)
		return r;
	if (strlen(text) > DESCRIPTION_MAX_SIZE)
		return error_set(err, -E2BIG, "the policy is over %d MiB; give fewer options",
				 DESCRIPTION_MAX_SIZE >> 20);

	r = write_file_at(sandbox->dir_fd, SANDBOX_DESCRIPTION, text, strlen(text), 0600, flags);
	if (r < 0)
		return error_errno(err, r, "cannot write '%s/" SANDBOX_DESCRIPTION "'", spec->dir);
	return 0;
}

static int read_lifetime(json_t *json, struct lifetime *ret, struct sbx_error *err)
{
	json_int_t created, ttl, orphaned;
	json_error_t problem;
	int owner, discard;

	if (json_unpack_ex(json, &problem, 0, "{sI sI sI si sb}", "created_at_ms", &created,
			   "ttl_ms", &ttl, "orphaned_at_ms", &orphaned, "owner_pid", &owner,
			   "discard", &discard) < 0)
		return error_set(err, -EBADMSG, "%s", problem.text);
	if (created < 0 || ttl < 0 || orphaned < 0 || owner < 0)
		return error_set(err, -EBADMSG, "a number is negative");

	/* Without the key, a ttl of a day may be the grace, and is taken for it. */
	const json_t *grace = json_object_get(json, "ttl_is_grace");
	*ret = (struct lifetime){
		.created_at_ms = (uint64_t)created,
		.ttl_ms = (uint64_t)ttl,
		.ttl_is_grace = grace ? !json_is_false(grace) : (uint64_t)ttl == WORK_GRACE_MS,
		.orphaned_at_ms = (uint64_t)orphaned,
		.owner_pid = owner,
		.discard = discard,
	};
	return 0;
}

static int read_fields(struct sbx_sandbox *sandbox, const char *id, json_t *json,
		       struct sbx_error *err)
{
	int r = json_read_bytes(json_object_get(json, "name"), &sandbox->spec.name);
	if (r < 0)
		return error_errno(err, r, "cannot read its name");

	if (sandbox->spec.name)
		r = name_check(sandbox->spec.name, err);
	if (r >= 0)
		r = read_lifetime(json, &sandbox->lifetime, err);
	if (r >= 0)
		r = sandbox_spec_read(json, sandbox->sbx->state_dir, id, &sandbox->spec, err);
	if (r >= 0 && !sandbox_id_has_plugin(id, sandbox->spec.policy->plugin))
		return error_set(err, -EBADMSG, "it names another plugin");
	return r;
}

int sandbox_parse(struct sbx_sandbox *sandbox, const char *id, const char *text, size_t size,
		  struct sbx_error *err)
{
	json_error_t problem;
	int r;

	/* jansson reports some failed allocations as bad input, and a sweep may remove a damaged
	 * sandbox. */
	errno = 0;
	_cleanup_json_ json_t *json = json_loadb(text ? text : "", size, 0, &problem);

	json_int_t version = json_integer_value(json_object_get(json, "version"));
	if (version > DESCRIPTION_VERSION)
		return error_set(err, -EPROTONOSUPPORT,
				 "sandbox %s was made by a newer sbx; upgrade sbx to use it", id);
	if (version < 1)
		r = error_set(err, -EBADMSG, "%s", json ? "it has no version" : problem.text);
	else
		r = read_fields(sandbox, id, json, err);

	if (r == -ENOMEM || (r < 0 && errno == ENOMEM))
		return error_oom(err);
	if (r < 0)
		return error_prefix(err, -EBADMSG,
				    "sandbox %s has a damaged " SANDBOX_DESCRIPTION
				    " (repair that, or run `sbxctl destroy %s`)",
				    id, id);
	return 0;
}

bool sandbox_names_owner(int dir_fd)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = read_file_at(dir_fd, SANDBOX_DESCRIPTION, DESCRIPTION_MAX_SIZE, &text);
	_cleanup_json_ json_t *json = r < 0 ? NULL : json_loadb(text.data, text.size, 0, NULL);
	return json_integer_value(json_object_get(json, "owner_pid")) != 0;
}

static int load(struct sbx *sbx, int parent_fd, const char *id, struct sbx_sandbox **ret,
		struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = sandbox_new(sbx);
	if (!sandbox)
		return error_oom(err);

	int r = sandbox_id_is_valid(id) ? open_directory_at(parent_fd, id) : -ENOENT;
	if (r >= 0) {
		sandbox->dir_fd = r;
		r = read_file_at(sandbox->dir_fd, SANDBOX_DESCRIPTION, DESCRIPTION_MAX_SIZE, &text);
	}
	if (r == -ENOENT || r == -ENOTDIR || r == -ELOOP)
		return error_set(err, -ENOENT, "no sandbox '%s'; `sbxctl list` shows them", id);
	if (r < 0)
		return error_errno(err, r, "cannot open sandbox %s", id);

	r = sandbox_parse(sandbox, id, text.data, text.size, err);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(sandbox);
	return 0;
}

int sandbox_load(struct sbx *sbx, const char *id, struct sbx_sandbox **ret, struct sbx_error *err)
{
	return load(sbx, sbx->sandboxes_fd, id, ret, err);
}

int sandbox_load_trashed(struct sbx *sbx, const char *id, struct sbx_sandbox **ret,
			 struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	_cleanup_close_ int trash_fd = open_directory_at(sbx->state_fd, STATE_TRASH);
	if (trash_fd < 0)
		return error_errno(err, trash_fd, "cannot open sandbox %s in the trash", id);

	int r = load(sbx, trash_fd, id, &sandbox, err);
	if (r >= 0)
		r = sandbox_spec_locate_in_trash(&sandbox->spec, err);
	if (r < 0)
		return r;

	sandbox->in_trash = true;
	*ret = TAKE_PTR(sandbox);
	return 0;
}
