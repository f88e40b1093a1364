/* Starting the runner, talking to init, and ending both. */
#include <poll.h>
#include <signal.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/ipc/keeper.h"
#include "launcher/plan/provider/process_table.h"
#include "launcher/state/containers.h"

enum {
	LONGEST_OUTPUT = 64 << 10,
	WAKE_MS = 100,
	/* How much longer than its timeout another command may keep this one from starting. */
	START_GRACE_MS = 5000,
};

static int stage_entry(const char *directory, const struct mount_entry *entry)
{
	_cleanup_free_ char *path = path_join(directory, entry->dest);
	_cleanup_free_ char *parent = path ? path_dirname(path) : NULL;

	int r = !parent ? -ENOMEM
			: make_directories(entry->kind == MOUNT_EMPTY ? path : parent, 0755);
	if (r < 0 || entry->kind == MOUNT_EMPTY)
		return r;
	if (entry->kind == MOUNT_SYMLINK)
		return symlink(entry->source, path) < 0 ? negative_errno() : 0;
	return write_file_at(AT_FDCWD, path, entry->source, strlen(entry->source), 0644, 0);
}

/* Fills the launch directory, and returns a socket that listens in it. */
static int stage_launch(const struct launch *launch)
{
	_cleanup_free_ char *directory = path_join(launch->spec->dir, launch->launch_dir);
	_cleanup_close_ int fd = ensure_directory_at(launch->dir_fd, launch->launch_dir, 0700);
	int r = directory ? fd : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < launch->staged.count; i++)
		r = stage_entry(directory, &launch->staged.entries[i]);
	mount_points_make(launch);
	return r < 0 ? r : socket_listen_at(fd, LAUNCH_CONTROL);
}

/* The runner gets @fds, of which the first three are filled in here. */
static int spawn_runner(struct runner *runner, const struct launch *launch, struct frame_fds fds,
			struct sbx_error *err)
{
	static const char *const read_options[] = { "--args", "4", NULL };
	_cleanup_strv_ struct strv argv = { 0 };

	if (launch_runner_argv(launch, read_options, &argv) < 0)
		return error_oom(err);

	fds.items[STDIN_FILENO] = -1;
	fds.items[STDOUT_FILENO] = fds.items[STDERR_FILENO] = runner->output_fd;
	const struct spawn spawn = {
		.argv = strv_items(&argv),
		.envp = strv_items(&launch->runner_env),
		.fds = fds.items,
		.fd_count = fds.count,
		.new_session = true,
	};
	return spawn_program(&spawn, &runner->pid, err);
}

static uint32_t append_strings(struct buffer *frame, const struct strv *strings)
{
	STRV_FOREACH(text, strings)
		buffer_append(frame, text, strlen(text) + 1);
	return (uint32_t)strings->count;
}

static int lost_table(int code, const struct launch *launch, struct sbx_error *err)
{
	return error_set(err, -EIO,
			 "cannot reach the sandbox's process table (%s); run `sbxctl stop %s` and "
			 "try again",
			 errno_text(-code), sandbox_label(launch->spec));
}

/*
 * bwrap loads while its root is built, and then reads its options from a pipe. If we fail or die
 * first, it gets none: its root is empty, and it finds nothing to run.
 */
static int start_bwrap(struct runner *runner, const struct launch *launch, int control,
		       struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer options = { 0 }, greeting = { 0 };
	_cleanup_(frame_fds_clear) struct frame_fds namespaces = { 0 };
	int ends[2];

	int r = runner->table < 0 ? 0 : frame_receive(runner->table, &greeting, &namespaces);
	if (r < 0)
		return lost_table(r, launch, err);

	r = open_pipe(ends);
	if (r < 0)
		return error_errno(err, r, "cannot start '%s'", launch->runner.items[0]);

	_cleanup_close_ int reader = ends[0], writer = ends[1];
	const struct frame_fds fds = {
		{ [INIT_CONTROL_FD] = control,
		  reader,
		  [RUNNER_FD_PID_NS] = namespaces.items[0],
		  [RUNNER_FD_USER_NS] = namespaces.items[1] },
		RUNNER_FD_PID_NS + namespaces.count,
	};
	r = spawn_runner(runner, launch, fds, err);
	if (r >= 0)
		r = root_build(launch, err);
	if (r < 0)
		return r;

	append_strings(&options, &launch->piped_options);
	r = options.failed ? -ENOMEM : write_all(writer, options.data, options.size);
	return r < 0 ? error_errno(err, r, "cannot start '%s'", launch->runner.items[0]) : 0;
}

int runner_start(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	int pair[2] = { -1, -1 };

	/* First, so that pid 1 answers meanwhile. */
	if (launch->build_root && sandbox_shares_table(launch->spec->policy) &&
	    (runner->table = socket_connect_at(launch->dir_fd, TABLE_SOCKET)) < 0)
		return lost_table(runner->table, launch, err);

	int r = runner_enter(runner, launch, err);
	if (r < 0)
		return r;

	r = runner->output_fd = open_anonymous_file();
	if (r >= 0 && launch->launch_dir)
		r = runner->listener = stage_launch(launch);
	else if (r >= 0)
		r = open_socket_pair(pair);
	if (r < 0)
		return error_errno(err, r, "cannot start the sandbox");

	_cleanup_close_ int theirs = pair[1];
	runner->control = pair[0];
	if (launch->build_root)
		return start_bwrap(runner, launch, theirs, err);

	const struct frame_fds fds = { { [INIT_CONTROL_FD] = theirs },
				       INIT_CONTROL_FD + (theirs >= 0) };
	return spawn_runner(runner, launch, fds, err);
}

/* Drops the ends of lines and sentences from the end of @text, and returns its last line. */
static const char *last_line(struct buffer *text)
{
	while (text->size > 0 && strchr("\r\n.", text->data[text->size - 1]))
		buffer_truncate(text, text->size - 1);
	if (text->size == 0)
		return "";

	const char *line = strrchr(text->data, '\n');
	return line ? line + 1 : text->data;
}

/* The last line that a runner printed says why it ended. docker follows that with a pointer. */
static int explain_early_end(const struct runner *runner, const struct launch *launch,
			     struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	if (lseek(runner->output_fd, 0, SEEK_SET) == 0)
		read_all(runner->output_fd, LONGEST_OUTPUT, &text);

	const char *line = last_line(&text);
	if (strstr(line, " run --help'")) {
		buffer_truncate(&text, (size_t)(line - text.data));
		line = last_line(&text);
	}
	if (text.size == 0)
		return error_set(
			err, -EIO,
			"'%s' ended before the command started; `sbxctl doctor` may tell why",
			launch->runner.items[0]);

	return error_set(err, -EIO, "cannot set up the sandbox: %s%s", line,
			 text_after(line, "bwrap: ") ? "; `sbxctl doctor` tells the cure" : "");
}

int runner_receive(struct runner *runner, struct init_note *ret, struct frame_fds *fds,
		   struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer frame = { 0 };

	int r = frame_receive(runner->control, &frame, fds);
	if (r == 0 && frame.size < sizeof(*ret))
		r = -EBADMSG;
	if (r == -EPIPE)
		return error_set(err, r, "the command's init was killed, and the command with it");
	if (r < 0)
		return error_errno(err, r, "cannot hear from the command's init");

	memcpy(ret, frame.data, sizeof(*ret));
	if (ret->type == INIT_FAILED)
		return error_set(err, ret->value, "%s", frame.data + sizeof(*ret));
	return 0;
}

/* Returns 0 once @fd is readable, or -EPIPE if the runner or the library has gone first. */
static int await(const struct runner *runner, int fd)
{
	_cleanup_close_ int watch = open_process_watch(runner->pid);
	struct pollfd watched[] = {
		{ fd, POLLIN, 0 },
		{ watch, POLLIN, 0 },
		{ SUPERVISOR_FD_LIBRARY, POLLIN, 0 },
	};

	while (poll(watched, ARRAY_SIZE(watched), -1) < 0)
		if (errno != EINTR)
			return negative_errno();
	return watched[0].revents ? 0 : -EPIPE;
}

/*
 * The other commands of a process table can suspend bwrap and init while those set up. The timeout
 * does not run yet, so this wait has a bound of its own.
 */
static int receive_during_start(struct runner *runner, const struct launch *launch,
				struct init_note *ret, struct frame_fds *fds, struct sbx_error *err)
{
	uint64_t deadline = monotonic_ms() + launch->timeout_ms + START_GRACE_MS;

	while (runner->table >= 0 && !wait_readable(runner->control, WAKE_MS)) {
		if (wait_readable(SUPERVISOR_FD_LIBRARY, 0) ||
		    (launch->timeout_ms && monotonic_ms() > deadline))
			return error_set(
				err, -EIO,
				"the command did not start within its timeout; `sbxctl stop "
				"%s` ends whatever holds it up",
				sandbox_label(launch->spec));
		kill(-runner->pid, SIGCONT);
		runner_wake_init(runner);
	}
	return runner_receive(runner, ret, fds, err);
}

int runner_await_init(struct runner *runner, const struct launch *launch, struct sbx_error *err)
{
	_cleanup_(frame_fds_clear) struct frame_fds fds = { 0 };
	struct init_note note;
	int r = 0;

	if (runner->listener >= 0) {
		r = await(runner, runner->listener);
		if (r == 0)
			r = runner->control = accept_socket(runner->listener);
		closep(&runner->listener);
	}
	if (r >= 0)
		r = receive_during_start(runner, launch, &note, &fds, err);
	if (r == -EPIPE)
		return explain_early_end(runner, launch, err);
	if (r < 0)
		return err->code ? r : error_errno(err, r, "cannot hear from the command's init");

	if (runner->table >= 0 &&
	    (r = init_note_send(runner->table, INIT_READY, 0, fds.items, fds.count)) < 0)
		return lost_table(r, launch, err);

	if (fds.count > 0)
		runner->init_fd = take_fd(&fds.items[0]);
	if (fds.count > 1)
		runner->tree = (struct process_tree){ take_fd(&fds.items[1]), note.value };
	return 0;
}

/*
 * The command may connect to sockets in its writable mounts, and to one that --write names. Only
 * the outermost mounts are listed: the sandbox could swap the path to an inner one for a symlink.
 */
static void list_socket_dirs(const struct launch *launch, struct strv *out)
{
	strv_add(out, "/dev/shm");
	for (size_t i = 0; i < launch->mounts.count; i++) {
		const struct mount_entry *entry = &launch->mounts.entries[i];

		if (mount_is_writable(entry) && !path_below_any(entry->dest, out))
			strv_add(out, entry->dest);
	}
}

int runner_send_command(struct runner *runner, const struct launch *launch,
			struct init_start *start, const struct frame_fds *streams,
			struct frame_fds *fds, struct sbx_error *err)
{
	_cleanup_free_ char *cwd = launch_working_directory(launch);
	_cleanup_error_ struct sbx_error unsealed = SBX_ERROR_INIT;
	_cleanup_strv_ struct strv socket_dirs = { 0 };
	_cleanup_buffer_ struct buffer frame = { 0 };
	struct init_note note;

	list_socket_dirs(launch, &socket_dirs);
	if (!cwd || socket_dirs.failed)
		return error_oom(err);

	buffer_append(&frame, start, sizeof(*start));
	buffer_append(&frame, cwd, strlen(cwd) + 1);
	start->argument_count = append_strings(&frame, &launch->argv);
	start->variable_count = append_strings(&frame, &launch->env);
	start->socket_dir_count = append_strings(&frame, &socket_dirs);
	if (frame.failed)
		return error_oom(err);
	memcpy(frame.data, start, sizeof(*start));

	/* Sealing makes all of /proc read-only for a moment, and this init writes its id maps. */
	bool seal_first = start->flags & INIT_NESTED;
	int r = seal_first ? runner_seal(runner, launch, err) : 0;
	if (r < 0)
		return r;

	r = frame_send(runner->control, frame.data, frame.size, streams->items, streams->count);
	if (r < 0)
		return error_errno(err, r, "cannot hand the command to its init");

	/* init confines itself meanwhile. If both fail, its message says more. */
	r = seal_first ? 0 : runner_seal(runner, launch, &unsealed);
	int confined = receive_during_start(runner, launch, &note, fds, err);
	if (confined < 0)
		return confined;
	if (r < 0)
		return error_set(err, r, "%s", sbx_error_message(&unsealed));

	r = init_note_send(runner->control, INIT_GO, 0, NULL, 0);
	return r < 0 ? error_errno(err, r, "cannot hand the command to its init") : note.value;
}

bool runner_finish(struct runner *runner, const struct launch *launch, bool force)
{
	int keeper = launch->keeper_fd;
	bool gone = true;

	if (keeper >= 0 && runner->mount_namespaces.count > 0)
		keeper_hand_over_namespaces(keeper, &runner->mount_namespaces);
	frame_fds_clear(&runner->mount_namespaces);

	closep(&runner->control);
	if (force && runner->init_fd >= 0) {
		runner_kill_init(runner);
		gone = stuck_await_init(runner, launch);
	}
	/* bwrap's group holds its child too, until that has become init. */
	if (force && runner->pid > 0)
		kill(runner->table >= 0 ? -runner->pid : runner->pid, SIGKILL);
	/* Ending the connection also ends an init that was suspended after its last word. */
	closep(&runner->table);
	if (runner->pid > 0 && gone)
		spawn_wait(runner->pid);

	if (launch->launch_dir)
		container_remove_launch(launch->dir_fd, launch->launch_dir, force);
	runner->pid = 0;
	return gone;
}
