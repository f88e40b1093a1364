/*
 * Making a sandbox, new or as a fork.
 *
 * The row comes first, then the directory, and last the description that makes it a sandbox. All
 * that is done under STATE_LOCK_SANDBOX, by which a sweep tells a sandbox that is being made from
 * the remains of a crash.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/name.h"
#include "common/text.h"
#include "launcher/api/review/review.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/api/sandbox/agent.h"
#include "launcher/api/sandbox/remove.h"
#include "launcher/api/workspace/attach.h"
#include "launcher/host/git/query.h"
#include "launcher/policy/project_secrets.h"
#include "launcher/policy/source.h"
#include "launcher/state/base_identity.h"
#include "launcher/state/current_spec.h"
#include "launcher/state/description.h"
#include "launcher/state/git_layout.h"
#include "launcher/state/ids.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/state_dir.h"

struct create_request {
	const struct sbx_options *options;
	const char *name;
	uint64_t ttl_ms;
	unsigned flags;
	struct sbx_sandbox *origin; /* NULL unless it is a fork */
	int64_t checkpoint;	    /* of the origin */
};

/* Fills in all of the handle that needs no write and no git, and so refuses bad requests early. */
static int prepare(struct sbx_sandbox *sandbox, const struct create_request *request,
		   struct sbx_error *err)
{
	_cleanup_(current_spec_clear) struct current_spec current = { 0 };
	const struct sandbox_spec *origin = request->origin ? &current.spec : NULL;
	char token[SANDBOX_TOKEN_SIZE + 1];

	if (request->ttl_ms > INT64_MAX)
		return error_set(err, -EINVAL, "the ttl is too long; give 0 for none");
	int r = request->name ? name_check(request->name, err) : 0;
	if (r >= 0 && origin)
		r = current_spec_load(request->origin, &current, err);
	if (r >= 0)
		r = sandbox_token_new(token, err);
	if (r >= 0)
		r = sandbox_spec_new(sandbox->sbx, request->options, OS_NATIVE, origin, token,
				     &sandbox->spec, err);
	if (r < 0)
		return r;

	sandbox->spec.name = request->name ? strdup(request->name) : NULL;
	if (request->name && !sandbox->spec.name)
		return error_oom(err);

	sandbox->owned = request->flags & SBX_CREATE_OWNED;
	sandbox->lifetime = (struct lifetime){
		.created_at_ms = wall_ms(),
		.ttl_ms = request->ttl_ms,
		.owner_pid = sandbox->owned && !(request->flags & SBX_CREATE_KEEP) ? getpid() : 0,
		.discard = request->flags & SBX_CREATE_DISCARD,
	};
	return 0;
}

static int fill(struct sbx_sandbox *sandbox, const struct create_request *request,
		struct workspace_access *origin_workspace, struct sbx_error *err)
{
	const struct sandbox_spec *origin = request->origin ? &request->origin->spec : NULL;
	const struct sandbox_spec *spec = &sandbox->spec;
	bool clean = request->flags & SBX_CREATE_CLEAN;

	sandbox->dir_fd = open_directory_at(sandbox->sbx->sandboxes_fd, spec->id);
	int r = sandbox->dir_fd < 0 ? sandbox->dir_fd
				    : sandbox_make_entries(sandbox, clean ? NULL : origin);
	if (r < 0)
		return error_errno(err, r, "cannot create '%s'", spec->dir);

	base_identity_save(sandbox);
	r = sandbox_git_create(spec, clean ? NULL : origin, err);
	if (r >= 0)
		r = agent_set_up_home(sandbox, clean ? NULL : origin, err);
	if (r >= 0 && origin)
		r = sandbox_fork_workspace(origin_workspace, spec, clean, err);
	return r < 0 ? r : sandbox_write_description(sandbox, &sandbox->lifetime, 0, err);
}

static int make(struct sbx_sandbox *sandbox, const struct create_request *request,
		struct workspace_access *origin_workspace, struct sbx_error *err)
{
	struct sbx *sbx = sandbox->sbx;
	const char *id = sandbox->spec.id;

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, id, err);
	if (lock < 0)
		return lock;
	if (faccessat(sbx->sandboxes_fd, id, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return error_set(err, -EEXIST, "the random id %s is taken; try again", id);

	const struct sandbox_row row = sandbox_row_of(sandbox, &sandbox->lifetime, wall_ms());
	int r = store_put_sandbox(sbx->store, &row, err);
	if (r < 0)
		return r;

	if (mkdirat(sbx->sandboxes_fd, id, 0700) < 0)
		r = error_errno(err, negative_errno(), "cannot create '%s'", sandbox->spec.dir);
	else
		r = fill(sandbox, request, origin_workspace, err);
	if (r < 0)
		sandbox_erase(sandbox, NULL);
	return r;
}

/* 1 if @existing is what `create` with the options of @wanted gives. */
static int is_same(const struct sbx_sandbox *existing, const struct sbx_sandbox *wanted)
{
	const struct lifetime *a = &existing->lifetime, *b = &wanted->lifetime;
	_cleanup_json_ json_t *existing_policy = policy_to_json(existing->spec.policy);
	_cleanup_json_ json_t *wanted_policy = policy_to_json(wanted->spec.policy);

	if (!existing_policy || !wanted_policy)
		return -ENOMEM;
	/* To have fewer caches than a new sandbox is no reason to refuse the name. */
	if (!existing->spec.policy->caches)
		json_object_set_new(wanted_policy, "caches", json_false());
	return !a->owner_pid && a->ttl_ms == b->ttl_ms && a->discard == b->discard &&
	       json_equal(existing_policy, wanted_policy);
}

/* A branch or a tag may have moved since @existing was made from it. */
static int check_same_commit(const struct sbx_sandbox *existing, struct sbx_error *err)
{
	const struct sandbox_spec *spec = &existing->spec;
	_cleanup_free_ char *commit = NULL;

	if (spec->policy->base_kind != BASE_REVISION)
		return 0;

	int r = repository_resolve(spec->repository, spec->policy->rev, &commit, err);
	if (r < 0 || streq(commit, spec->repository->commit))
		return r;
	return error_set(err, -EEXIST,
			 "the name '%s' belongs to sandbox %s, at commit %.12s, but '%s' is now "
			 "%.12s; choose another name, or run `sbxctl destroy %s`",
			 existing->spec.name, spec->id, spec->repository->commit, spec->policy->rev,
			 commit, spec->id);
}

static bool includes(const json_t *list, const json_t *item)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (json_equal(json_array_get(list, i), item))
			return true;
	return false;
}

/* A sandbox may have gained entries in a list, as by `allow`. */
static bool covers(const json_t *has, const json_t *wants)
{
	for (size_t i = 0; i < json_array_size(wants); i++)
		if (!includes(has, json_array_get(wants, i)))
			return false;
	return json_is_array(wants) || json_equal(has, wants);
}

/* An option must never be dropped in silence, but one that is left out may have any value. */
static int check_resumable(const struct sbx_sandbox *existing, const struct sbx_sandbox *wanted,
			   const struct sbx_options *options, struct sbx_error *err)
{
	/* sbx sets these by itself, and none protects the owner. */
	static const char *const not_asked_for[] = { "caches", "served", "linger", "config", NULL };
	_cleanup_(policy_freep) struct policy *plain = NULL;
	const char *key;
	json_t *value;

	int r = policy_new(NULL, &plain, err);
	if (r < 0)
		return r;

	_cleanup_json_ json_t *defaults = policy_to_json(plain);
	_cleanup_json_ json_t *has = policy_to_json(existing->spec.policy);
	_cleanup_json_ json_t *wants = policy_to_json(wanted->spec.policy);
	if (!defaults || !has || !wants)
		return error_oom(err);

	json_object_foreach(wants, key, value)
		if (text_index(key, not_asked_for) < 0 &&
		    (!json_equal(value, json_object_get(defaults, key)) ||
		     (options && source_value(&options->own, key))) &&
		    !covers(json_object_get(has, key), value))
			return error_set(
				err, -EEXIST,
				"cannot go on in '%s', whose %s is not what you ask for now; "
				"`sbxctl inspect %s` shows it, or choose another name",
				existing->spec.name, key, existing->spec.name);
	return 1;
}

/* Returns 0 if the name is free, or 1 with the sandbox that has it and answers the request. */
static int check_name(const struct sbx_sandbox *wanted, const struct create_request *request,
		      struct sbx_sandbox **ret, struct sbx_error *err)
{
	_cleanup_strv_ struct strv ids = { 0 };
	bool can_reuse = !wanted->owned && !request->origin;
	bool resumes = request->flags & SBX_CREATE_RESUME;
	const char *taken_by = NULL;

	int r = sandbox_ids_named(wanted->sbx, wanted->spec.name, &ids, err);
	if (r < 0)
		return r;

	STRV_FOREACH(id, &ids) {
		_cleanup_sandbox_ struct sbx_sandbox *existing = NULL;

		/* A sandbox that is due for a sweep is removed now, which frees its name. */
		r = sweep_sandbox(wanted->sbx, id, err);
		if (r == 0)
			r = sandbox_load(wanted->sbx, id, &existing, err);
		if (r < 0 && r != -ENOENT)
			return r;
		if (!existing)
			continue;

		taken_by = id;
		if (resumes)
			r = check_resumable(existing, wanted, request->options, err);
		else if ((r = can_reuse ? is_same(existing, wanted) : 0) < 0)
			return error_oom(err);
		if (r < 0)
			return r;
		if (r > 0) {
			r = resumes ? 0 : check_same_commit(existing, err);
			if (r < 0)
				return r;
			sandbox_touch(existing);
			*ret = TAKE_PTR(existing);
			return 1;
		}
	}
	if (!taken_by)
		return 0;
	return error_set(err, -EEXIST,
			 "the name '%s' belongs to sandbox %s%s; choose another name, or run "
			 "`sbxctl destroy %s`",
			 wanted->spec.name, taken_by, can_reuse ? ", which has other options" : "",
			 taken_by);
}

static int create(struct sbx *sbx, const struct create_request *request, struct sbx_sandbox **ret,
		  struct sbx_error *err)
{
	struct sbx_sandbox *origin = request->origin;
	_cleanup_close_ int name_lock = -1;
	_cleanup_workspace_ struct workspace_access workspace = { 0 };
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = sandbox_new(sbx);

	int r = flags_check(request->flags,
			    SBX_CREATE_OWNED | SBX_CREATE_DISCARD | SBX_CREATE_KEEP |
				    SBX_CREATE_WARM | SBX_CREATE_QUIET |
				    (origin ? SBX_CREATE_CLEAN : SBX_CREATE_RESUME),
			    err);
	if (r >= 0)
		r = sandbox ? prepare(sandbox, request, err) : error_oom(err);
	if (r < 0)
		return r;

	if (request->name) {
		name_lock = state_lock_take(sbx, STATE_LOCK_NAME, request->name, err);
		r = name_lock < 0 ? name_lock : check_name(sandbox, request, ret, err);
		if (r != 0)
			return r < 0 ? r : (request->flags & SBX_CREATE_RESUME) != 0;
	}

	r = sandbox_spec_find_repository(&sandbox->spec, origin ? &origin->spec : NULL, err);
	if (r >= 0 && origin)
		r = sandbox_open_for_fork(origin, request->checkpoint,
					  request->flags & SBX_CREATE_CLEAN, &workspace, err);
	if (r >= 0)
		r = make(sandbox, request, &workspace, err);
	if (r < 0)
		return r;

	if (request->flags & SBX_CREATE_WARM)
		keeper_start_early(sandbox);
	if (!(request->flags & SBX_CREATE_QUIET))
		project_secrets_announce(sandbox->spec.policy, &sbx->reporter);
	sweep_in_background(sbx);
	*ret = TAKE_PTR(sandbox);
	return 0;
}

int sbx_create(struct sbx *sbx, const struct sbx_options *options, const char *name,
	       uint64_t ttl_ms, unsigned flags, struct sbx_sandbox **ret, struct sbx_error *err)
{
	return create(sbx, &(struct create_request){ options, name, ttl_ms, flags, .origin = NULL },
		      ret, err);
}

int sbx_fork_at(struct sbx_sandbox *origin, int64_t checkpoint, const struct sbx_options *options,
		const char *name, uint64_t ttl_ms, unsigned flags, struct sbx_sandbox **ret,
		struct sbx_error *err)
{
	struct create_request request = { options, name, ttl_ms, flags, origin, checkpoint };

	return create(origin->sbx, &request, ret, err);
}

int sbx_fork(struct sbx_sandbox *origin, const struct sbx_options *options, const char *name,
	     uint64_t ttl_ms, unsigned flags, struct sbx_sandbox **ret, struct sbx_error *err)
{
	return sbx_fork_at(origin, SBX_NO_CHECKPOINT, options, name, ttl_ms, flags, ret, err);
}
