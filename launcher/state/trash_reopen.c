/* A sandbox for work whose own has gone, such as what `undo` takes back. */
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "launcher/policy/config.h"
#include "launcher/state/description.h"
#include "launcher/state/git_layout.h"
#include "launcher/state/ids.h"
#include "launcher/state/state_dir.h"
#include "launcher/state/trash.h"

static int describe_by_defaults(struct sbx_sandbox *sandbox, const struct trash_origin *origin,
				struct sbx_error *err)
{
	struct sandbox_spec *spec = &sandbox->spec;

	int r = policy_new(NULL, &spec->policy, err);
	if (r < 0)
		return r;

	spec->policy->base_kind = BASE_DIRECTORY;
	if (text_replace(&spec->policy->base, origin->base) < 0 ||
	    text_replace(&spec->policy->plugin, origin->plugin) < 0 ||
	    (origin->name && text_replace(&sandbox->spec.name, origin->name) < 0))
		return error_oom(err);

	r = config_default_path(&spec->policy->config_path, err);
	if (r >= 0)
		r = sandbox_spec_find_repository(spec, NULL, err);
	return r < 0 ? r : sandbox_spec_locate(spec, sandbox->sbx->state_dir, origin->id, err);
}

/* Makes all but the note and the description. */
static int make_anew(struct sbx *sbx, const struct trash_origin *origin, struct sbx_sandbox **out,
		     struct sbx_error *err)
{
	struct sbx_sandbox *sandbox = *out = sandbox_new(sbx);
	const char *text = origin->description;

	if (!sandbox)
		return error_oom(err);

	int r = text ? sandbox_parse(sandbox, origin->id, text, strlen(text), err)
		     : describe_by_defaults(sandbox, origin, err);
	if (r >= 0)
		r = sandbox_spec_locate_in_trash(&sandbox->spec, err);
	if (r >= 0)
		r = trash_erase(sbx, origin->id, err);
	if (r < 0)
		return r;

	sandbox->in_trash = true;
	sandbox->lifetime = (struct lifetime){ .created_at_ms = wall_ms() };
	r = make_directories(sandbox->spec.dir, 0700);
	if (r >= 0)
		r = sandbox->dir_fd = trash_entry_open(sbx, origin->id);
	if (r >= 0)
		r = sandbox_make_entries(sandbox, NULL);
	if (r < 0)
		return error_errno(err, r, "cannot create '%s'", sandbox->spec.dir);
	return sandbox_git_create(&sandbox->spec, NULL, err);
}

static int note_work(const struct sbx_sandbox *sandbox, struct sbx_error *err)
{
	_cleanup_trash_note_ struct trash_note note = { .work = SBX_WORK_CHANGES };

	int r = trash_note_start(sandbox, &note, err);
	return r < 0 ? r : trash_note_write(sandbox->dir_fd, &note, err);
}

int trash_open_for_work(struct sbx *sbx, const struct trash_origin *origin,
			struct sbx_sandbox **ret, struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	if (!sandbox_id_is_valid(origin->id))
		return error_set(err, -EBADMSG, "'%s' is not a sandbox's id", origin->id);

	_cleanup_close_ int lock = state_lock_take(sbx, STATE_LOCK_SANDBOX, origin->id, err);
	int r = lock < 0 ? lock : sandbox_load(sbx, origin->id, ret, err);
	if (r != -ENOENT)
		return r;

	r = sandbox_load_trashed(sbx, origin->id, &sandbox, err);
	bool is_new = r == -ENOENT;
	if (is_new)
		r = make_anew(sbx, origin, &sandbox, err);
	if (r >= 0)
		r = note_work(sandbox, err);
	if (r >= 0 && is_new)
		r = sandbox_write_description(sandbox, &sandbox->lifetime, WRITE_FILE_SYNC, err);
	if (r < 0)
		return r;

	sandbox->state_lock = take_fd(&lock);
	*ret = TAKE_PTR(sandbox);
	return 0;
}
