#include "launcher/api/workspace/writer.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/lock.h"
#include "common/subtree.h"
#include "launcher/api/workspace/attach.h"
#include "launcher/api/workspace/callers.h"
#include "launcher/state/host_mount.h"
#include "launcher/state/workspace.h"

enum {
	/* A keeper may end just as we connect to it. */
	OPEN_TRIES = 5,
};

static int wait_for_lock(const struct workspace_writer *writer, enum sandbox_lock lock,
			 struct sbx_error *err)
{
	const struct reporter *reporter = &writer->sandbox->sbx->reporter;
	int r = lock_take(writer->locks, lock, 0);

	for (unsigned pause_ms = 1; r == -EBUSY; pause_ms += pause_ms < MAX_LOCK_PAUSE_MS) {
		bool named = callers_report_suspended(writer->locks, reporter);

		sleep_ms(pause_ms);
		r = lock_take(writer->locks, lock, named ? LOCK_FLAG_WAIT : 0);
	}
	return r < 0 ? error_errno(err, r, "cannot lock the sandbox") : 0;
}

/* SANDBOX_LOCK_START stays ours, so no keeper starts. */
static int become_writer(struct workspace_writer *writer, struct sbx_error *err)
{
	int r = writer_lock_take(writer->locks, err);
	if (r >= 0)
		r = host_mount_remove(writer->sandbox->dir_fd, err);
	return r < 0 ? r : sandbox_open_tree(&writer->sandbox->spec, true, &writer->tree, err);
}

/* Attaching keeps the keeper up, and has it take in the host's edits. -EPIPE if it has ended. */
static int find_writer(struct workspace_writer *writer, struct sbx_error *err)
{
	const struct sbx_sandbox *sandbox = writer->sandbox;

	int r = wait_for_lock(writer, SANDBOX_LOCK_START, err);
	if (r < 0)
		return r;

	_cleanup_close_ int connection = keeper_connect(sandbox->dir_fd);
	if (connection == -ENOENT || connection == -ECONNREFUSED)
		return become_writer(writer, err);
	if (connection < 0)
		return error_errno(err, connection, "cannot reach the keeper of %s",
				   sandbox_label(&sandbox->spec));

	lock_release(writer->locks, SANDBOX_LOCK_START);
	keeper_ask_to_attach(connection);
	r = keeper_receive_link(sandbox->dir_fd, connection, &writer->link, err);
	if (r >= 0)
		writer->link.socket = take_fd(&connection);
	return r;
}

int writer_open(struct sbx_sandbox *sandbox, struct workspace_writer *out, struct sbx_error *err)
{
	*out = (struct workspace_writer){
		.sandbox = sandbox,
		.locks = sandbox_open_locks(sandbox, err),
		.link = KEEPER_LINK_INIT,
		.instant = SBX_NO_CHECKPOINT,
		.files_fd = -1,
	};

	int r = out->locks < 0 ? out->locks : wait_for_lock(out, SANDBOX_LOCK_QUEUE, err);
	if (r < 0)
		return r;
	/* A caller that was ahead of us in the queue may have removed it. */
	if (sandbox_is_gone(sandbox->dir_fd))
		return error_sandbox_gone(sandbox, err);

	caller_show(out->locks);
	sandbox_touch(sandbox);
	for (int tries = 1; (r = find_writer(out, err)) == -EPIPE && tries < OPEN_TRIES; tries++)
		sbx_error_clear(err);
	return r;
}

void writer_close(struct workspace_writer *writer)
{
	if (!writer->sandbox)
		return;
	if (writer->instant != SBX_NO_CHECKPOINT)
		writer_edit(writer, edit_release_instant(writer->instant), NULL, NULL);
	if (writer->files_fd >= 0)
		subtree_remove(writer->sandbox->dir_fd, KEEPER_EDIT_FILES,
			       &writer->sandbox->sbx->reporter);
	closep(&writer->files_fd);
	tree_free(writer->tree);
	keeper_link_clear(&writer->link);
	closep(&writer->locks);
	*writer = (struct workspace_writer){ 0 };
}

static int edit_with_files(struct workspace_writer *writer, json_t *edit, int files_fd,
			   json_t **ret_answer, struct sbx_error *err)
{
	_cleanup_json_ json_t *owned = edit, *answer = NULL;

	if (!owned)
		return error_oom(err);

	int r = writer->tree ? edit_run(writer->tree, owned, files_fd, &answer, err)
			     : keeper_edit(writer->sandbox->dir_fd, writer->link.socket, owned,
					   &answer, err);
	/* Hanging up withdraws the edit, and keeps a late answer from passing for the next one. */
	if (r == -ETIMEDOUT)
		closep(&writer->link.socket);
	if (r >= 0 && ret_answer)
		*ret_answer = TAKE_PTR(answer);
	return r;
}

int writer_edit(struct workspace_writer *writer, json_t *edit, json_t **ret_answer,
		struct sbx_error *err)
{
	return edit_with_files(writer, edit, writer->files_fd, ret_answer, err);
}

int writer_make_files(struct workspace_writer *writer, struct sbx_error *err)
{
	const struct sbx_sandbox *sandbox = writer->sandbox;

	closep(&writer->files_fd);
	int r = subtree_remove(sandbox->dir_fd, KEEPER_EDIT_FILES, &sandbox->sbx->reporter);
	if (r >= 0)
		r = writer->files_fd =
			ensure_directory_at(sandbox->dir_fd, KEEPER_EDIT_FILES, 0700);
	return r < 0 ? error_errno(err, r, "cannot make a directory in '%s'", sandbox->spec.dir)
		     : r;
}

int writer_update(struct workspace_writer *writer, const struct journal *journal,
		  enum host_outcome outcome, struct sbx_error *err)
{
	bool base_is_revision = writer->sandbox->spec.policy->base_kind == BASE_REVISION;

	if (!writer->tree) {
		int r = writer_make_files(writer, err);
		if (r < 0)
			return r;
		r = workspace_update_share(journal, writer->files_fd);
		if (r < 0)
			return error_errno(err, r, "cannot pass the undo record to the keeper");
	}
	return edit_with_files(writer, edit_update(base_is_revision, outcome),
			       journal->copies.dir_fd, NULL, err);
}

int writer_keep_instant(struct workspace_writer *writer, struct sbx_error *err)
{
	_cleanup_json_ json_t *answer = NULL;

	int r = writer_edit(writer, edit_checkpoint(CHECKPOINT_INSTANT, NULL), &answer, err);
	if (r >= 0)
		writer->instant = json_integer_value(json_object_get(answer, "number"));
	return r;
}

bool sandbox_has_running_command(const struct sbx_sandbox *sandbox)
{
	_cleanup_close_ int locks = sandbox_open_locks_at(sandbox->dir_fd);

	return locks < 0 || lock_is_held(locks, SANDBOX_LOCK_COMMAND) != 0;
}
