/* Choosing a session, and connecting to it. */
#include "common/text.h"
#include "launcher/api/session/attachment.h"
#include "launcher/state/description.h"
#include "launcher/state/ids.h"
#include "launcher/state/project.h"
#include "launcher/state/sandbox_rows.h"
#include "launcher/state/sessions.h"

struct choice {
	struct sbx_sandbox *sandbox;
	unsigned number; /* 0 if nothing is chosen */
	int rank;
	json_int_t started_at_ms;
};

static void choice_clear(struct choice *choice)
{
	sandbox_free(choice->sandbox);
}

/* Higher is better. A session that another terminal shows is seldom the one that is meant. */
static int rank_of(const char *state)
{
	return streq(state, "lost") ? 0 : streq(state, "attached") ? 1 : 2;
}

/* Takes *@sandbox if it has a better session than @best. */
static int consider(struct sbx_sandbox **sandbox, struct choice *best, struct sbx_error *err)
{
	_cleanup_json_ json_t *sessions = sessions_describe((*sandbox)->dir_fd);
	const json_t *session;
	size_t index;

	if (!sessions)
		return error_oom(err);
	json_array_foreach(sessions, index, session) {
		int rank = rank_of(json_string_value(json_object_get(session, "state")));
		json_int_t started = json_integer_value(json_object_get(session, "started_at_ms"));

		if (rank < best->rank || (rank == best->rank && started < best->started_at_ms))
			continue;
		if (*sandbox) {
			sandbox_free(best->sandbox);
			best->sandbox = TAKE_PTR(*sandbox);
		}
		best->number = (unsigned)json_integer_value(json_object_get(session, "number"));
		best->rank = rank;
		best->started_at_ms = started;
	}
	return 0;
}

static int choose_in_project(struct sbx *sbx, struct choice *best, struct sbx_error *err)
{
	_cleanup_rows_ struct store_rows rows = { 0 };
	_cleanup_free_ char *here = NULL;

	int r = project_directory(sbx, &here, err);
	if (r >= 0)
		r = sandbox_rows_all(sbx, &rows, err);
	for (size_t i = 0; r >= 0 && i < rows.sandbox_count; i++) {
		_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
		const char *id = rows.sandboxes[i].id;

		if (sandbox_id_has_plugin(id, sbx->plugin) &&
		    sandbox_load(sbx, id, &sandbox, NULL) >= 0 &&
		    project_holds(sandbox->spec.policy->base, here))
			r = consider(&sandbox, best, err);
	}
	if (r >= 0 && !best->number)
		return error_set(
			err, -ENOENT,
			"this project has no session; `sbxctl list` shows those of others");
	return r;
}

static int choose_in_sandbox(struct sbx *sbx, const char *ref, unsigned number, struct choice *best,
			     struct sbx_error *err)
{
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;

	int r = sbx_find(sbx, ref, &sandbox, err);
	if (r < 0)
		return r;
	if (number) {
		*best = (struct choice){ .sandbox = TAKE_PTR(sandbox), .number = number };
		return 0;
	}

	const char *label = sandbox_label(&sandbox->spec);
	r = consider(&sandbox, best, err);
	if (r >= 0 && !best->number)
		return error_set(err, -ENOENT,
				 "%s has no session; `sbxctl exec %s --session -- CMD` starts one",
				 label, label);
	return r;
}

static int connect_to(const struct choice *choice, struct sbx_error *err)
{
	const char *label = sandbox_label(&choice->sandbox->spec);

	int fd = session_connect(choice->sandbox->dir_fd, choice->number);
	if (fd == -ENOENT)
		return error_set(err, fd, "%s has no session %u; `sbxctl inspect %s` lists them",
				 label, choice->number, label);
	if (fd != -ECONNREFUSED)
		return fd < 0 ? error_errno(err, fd, "cannot attach to %s", label) : fd;

	session_record_remove(choice->sandbox->dir_fd, choice->number);
	return error_set(err, -ENOENT,
			 "session %u of %s was lost to a restart or a kill, but its files are "
			 "kept; `sbxctl review %s` shows the changes",
			 choice->number, label, label);
}

int sbx_attach(struct sbx *sbx, const char *ref, unsigned number, struct sbx_attachment **ret,
	       struct sbx_error *err)
{
	_cleanup_(choice_clear) struct choice choice = { 0 };

	if (!ref && number)
		return error_set(err, -EINVAL, "the number of a session needs its sandbox");

	int r = ref ? choose_in_sandbox(sbx, ref, number, &choice, err)
		    : choose_in_project(sbx, &choice, err);
	if (r >= 0)
		r = attachment_check_terminal(err);

	_cleanup_close_ int socket = r < 0 ? r : connect_to(&choice, err);
	if (socket < 0)
		return socket;

	struct sbx_attachment *attachment = attachment_new(&socket);
	if (!attachment)
		return error_oom(err);
	sandbox_touch(choice.sandbox);
	*ret = attachment;
	return 0;
}
