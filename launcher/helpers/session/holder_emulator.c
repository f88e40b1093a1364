/*
 * The holder's side of the emulator, which reads hostile output and so is not trusted. One that
 * crashes or hangs is replaced, which costs what was on the screen and nothing else.
 */
#include <signal.h>

#include "common/clock.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "launcher/helpers/session/holder.h"
#include "launcher/host/environment.h"

enum {
	EMULATOR_PATIENCE_MS = 10000,
};

static void append_modes(const struct holder *holder, struct buffer *to)
{
	terminal_modes_append_screen(&holder->modes, to);
	terminal_modes_append_switches(&holder->modes, to);
}

static void start(struct holder *holder)
{
	_cleanup_buffer_ struct buffer modes = { 0 };
	int pair[2];

	if (open_socket_pair(pair) < 0)
		return;

	_cleanup_close_ int ours = pair[0], theirs = pair[1];
	if (helper_spawn("sbx-screen", NULL, &theirs, 1, &holder->emulator_pid, NULL) < 0)
		return;

	channel_open(&holder->emulator, take_fd(&ours));
	holder->emulator_moved_ms = monotonic_ms();
	append_modes(holder, &modes);
	channel_put(&holder->emulator, PACKET_SIZE, &holder->window, sizeof(holder->window));
	channel_put(&holder->emulator, PACKET_OUTPUT, modes.data, modes.size);
}

static void show_picture(struct holder *holder, const char *data, size_t size)
{
	holder->picture_asked = false;
	if (holder->view != VIEW_DRAWING)
		return;
	channel_put(&holder->attachment, PACKET_PICTURE, data, size);
	holder->view = VIEW_LIVE;
}

void emulator_stop(struct holder *holder)
{
	_cleanup_buffer_ struct buffer modes = { 0 };

	if (holder->emulator.fd >= 0) {
		kill(holder->emulator_pid, SIGKILL);
		spawn_wait(holder->emulator_pid);
		channel_close(&holder->emulator);
	}
	append_modes(holder, &modes);
	show_picture(holder, modes.data, modes.size);
}

void emulator_put(struct holder *holder, enum packet_kind kind, const void *data, size_t size)
{
	if (holder->emulator.fd < 0)
		start(holder);
	if (!holder->picture_asked && channel_backlog(&holder->emulator) == 0)
		holder->emulator_moved_ms = monotonic_ms();
	channel_put(&holder->emulator, kind, data, size);
}

void emulator_ask_for_picture(struct holder *holder)
{
	if (holder->picture_asked)
		return;
	emulator_put(holder, PACKET_PICTURE, NULL, 0);
	holder->picture_asked = true;
	holder->view = VIEW_DRAWING;
	if (holder->emulator.fd < 0)
		emulator_stop(holder);
}

bool emulator_is_behind(const struct holder *holder)
{
	return holder->picture_asked || channel_backlog(&holder->emulator) >= QUEUE_SIZE;
}

/* Once the command has ended, input answers the program's questions. Only a person may give it. */
static void type_reply(struct holder *holder, const struct packet *packet)
{
	if (holder->stage == STAGE_RUNNING && holder->typed.size + packet->size < QUEUE_SIZE)
		buffer_append(&holder->typed, packet->data, packet->size);
}

void emulator_serve(struct holder *holder, bool readable)
{
	struct channel *channel = &holder->emulator;
	struct packet packet;

	int r = readable ? channel_fill(channel) : 0;
	while (channel_next(channel, &packet)) {
		if (packet.kind == PACKET_KEYS)
			type_reply(holder, &packet);
		else if (packet.kind == PACKET_PICTURE)
			show_picture(holder, packet.data, packet.size);
	}
	if (r >= 0)
		r = channel_flush(channel);
	if (r > 0)
		holder->emulator_moved_ms = monotonic_ms();
	if (r < 0 || ((holder->picture_asked || channel_backlog(channel) > 0) &&
		      monotonic_ms() - holder->emulator_moved_ms > EMULATOR_PATIENCE_MS))
		emulator_stop(holder);
}
