/* sbx-session's loop, and its side of the attachment. Nothing here waits for one peer alone. */
#include "launcher/helpers/session/holder.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/platform.h"
#include "launcher/state/sessions.h"

enum {
	TICK_MS = 1000,
	/* A slow terminal slows the command. One that takes nothing for this long does not. */
	ATTACHMENT_PATIENCE_MS = 5000,
};

static void drop_attachment(struct holder *holder)
{
	channel_close(&holder->attachment);
	holder->view = VIEW_NONE;
	if (holder->record >= 0)
		lock_release(holder->record, SESSION_LOCK_ATTACHED);
}

static void accept_attachment(struct holder *holder)
{
	int fd = accept_socket(holder->listener);
	if (fd < 0)
		return;

	channel_put(&holder->attachment, PACKET_TAKEN, NULL, 0);
	channel_flush(&holder->attachment);
	channel_close(&holder->attachment);
	channel_open(&holder->attachment, fd);
	channel_put(&holder->attachment, PACKET_NAME, holder->name.data, holder->name.size);
	holder->view = VIEW_NONE;
	lock_take(holder->record, SESSION_LOCK_ATTACHED, 0);
}

static void resize(struct holder *holder, const struct packet *packet)
{
	memcpy(&holder->window, packet->data, sizeof(holder->window));
	emulator_put(holder, PACKET_SIZE, &holder->window, sizeof(holder->window));
	ioctl(holder->master, TIOCSWINSZ, &holder->window);
	if (holder->view == VIEW_NONE || holder->view == VIEW_DRAWING)
		holder->view = VIEW_STALE;
}

static void serve_attachment(struct holder *holder, bool readable)
{
	struct channel *channel = &holder->attachment;
	struct packet packet;

	int r = readable ? channel_fill(channel) : 0;
	while (channel_next(channel, &packet)) {
		if (packet.kind == PACKET_KEYS && holder->stage != STAGE_FINISHED)
			buffer_append(&holder->typed, packet.data, packet.size);
		else if (packet.kind == PACKET_SIZE && packet.size == sizeof(holder->window))
			resize(holder, &packet);
	}
	if (r < 0) {
		drop_attachment(holder);
		return;
	}

	/* If this fails, the next read says so, after the keys that came before. */
	if (channel_flush(channel) > 0 || channel_backlog(channel) == 0)
		holder->attachment_moved_ms = monotonic_ms();
	else if (channel->out.failed)
		drop_attachment(holder);
	else if (holder->view == VIEW_LIVE &&
		 monotonic_ms() - holder->attachment_moved_ms > ATTACHMENT_PATIENCE_MS)
		holder->view = VIEW_STALE;
}

static void advance_view(struct holder *holder)
{
	if (holder->view == VIEW_STALE && channel_backlog(&holder->attachment) == 0)
		emulator_ask_for_picture(holder);
	if (holder->view == VIEW_LIVE && holder->stage == STAGE_FINISHED) {
		channel_put(&holder->attachment, PACKET_STATUS, &(uint8_t){ holder->status },
			    holder->status >= 0);
		holder->view = VIEW_DONE;
	}
	program_release(holder);
}

static bool may_read_program(const struct holder *holder)
{
	return !holder->master_drained && !emulator_is_behind(holder) &&
	       (holder->view != VIEW_LIVE || channel_backlog(&holder->attachment) < QUEUE_SIZE);
}

static void serve_once(struct holder *holder)
{
	enum {
		OUTPUT,
		INPUT,
		CONTROL,
		LISTENER,
		ATTACHMENT,
		EMULATOR
	};
	struct pollfd fds[] = {
		[OUTPUT] = { may_read_program(holder) ? holder->master : -1, POLLIN, 0 },
		[INPUT] = { holder->typed.size ? holder->master : -1, POLLOUT, 0 },
		[CONTROL] = { holder->control, POLLIN, 0 },
		[LISTENER] = { holder->listener, POLLIN, 0 },
		[ATTACHMENT] = channel_wanted(&holder->attachment, holder->typed.size < QUEUE_SIZE),
		[EMULATOR] = channel_wanted(&holder->emulator, true),
	};

	poll(fds, ARRAY_SIZE(fds), TICK_MS);
	if (fds[OUTPUT].revents)
		program_read(holder);
	if (fds[CONTROL].revents)
		program_serve_control(holder);
	serve_attachment(holder, fds[ATTACHMENT].revents & ~POLLOUT);
	emulator_serve(holder, fds[EMULATOR].revents & ~POLLOUT);
	if (fds[LISTENER].revents)
		accept_attachment(holder);
	program_write(holder);
	advance_view(holder);
}

static bool is_needed(const struct holder *holder)
{
	if (holder->attachment.fd >= 0)
		return holder->view != VIEW_DONE || channel_backlog(&holder->attachment) > 0;
	if (!holder->sandbox_dir)
		return holder->stage == STAGE_RUNNING;
	/* Nobody could attach again to a sandbox that is destroyed or in the trash. */
	return access(holder->sandbox_dir, F_OK) == 0 || errno != ENOENT;
}

int main(void)
{
	struct holder holder = {
		.master = HOLDER_FD_MASTER,
		.control = HOLDER_FD_CONTROL,
		.status = -1,
		.record = -1,
		.listener = -1,
		.sandbox_fd = -1,
		.view = VIEW_LIVE,
		.emulator.fd = -1,
	};

	if (!isatty(holder.master)) {
		(void)fputs("sbx-session is started by sbx; use `sbxctl run --session`\n", stderr);
		return EXIT_FAILURE;
	}

	/* The caller waits for the parent, so that it has no child to reap later. */
	pid_t pid = fork();
	if (pid != 0)
		return pid < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

	fcntl(holder.master, F_SETFL, O_NONBLOCK);
	ioctl(holder.master, TIOCGWINSZ, &holder.window);
	channel_open(&holder.attachment, HOLDER_FD_ATTACHMENT);
	while (is_needed(&holder))
		serve_once(&holder);

	if (holder.sandbox_fd >= 0)
		session_record_remove(holder.sandbox_fd, holder.number);
	emulator_stop(&holder);
	channel_close(&holder.attachment);
	buffer_clear(&holder.typed);
	buffer_clear(&holder.name);
	free(holder.sandbox_dir);
	return EXIT_SUCCESS;
}
