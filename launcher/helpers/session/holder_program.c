/* The holder's side of the program: the pty, and the control socket. */
#include <string.h>

#include "common/lock.h"
#include "common/message.h"
#include "common/text.h"
#include "launcher/helpers/session/holder.h"
#include "launcher/state/sessions.h"

enum {
	READ_SIZE = 16 << 10,
	/* More than a pty holds, so that a writer that never stops cannot keep us. */
	MAX_LAST_READS = 64,
};

bool program_read(struct holder *holder)
{
	char data[READ_SIZE];

	ssize_t n = read(holder->master, data, sizeof(data));
	if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
		holder->master_drained = true;
	if (n <= 0)
		return false;

	/* A picture that is being made would lack this. */
	if (holder->view == VIEW_DRAWING)
		holder->view = VIEW_STALE;
	if (holder->view == VIEW_LIVE)
		channel_put(&holder->attachment, PACKET_OUTPUT, data, (size_t)n);
	emulator_put(holder, holder->view == VIEW_LIVE ? PACKET_OUTPUT : PACKET_UNSEEN, data,
		     (size_t)n);
	terminal_modes_scan(&holder->modes, &holder->scanner, data, (size_t)n);
	return true;
}

void program_write(struct holder *holder)
{
	struct buffer *typed = &holder->typed;

	ssize_t n = typed->size ? write(holder->master, typed->data, typed->size) : 0;
	if (holder->master_drained || (n < 0 && errno != EAGAIN && errno != EINTR))
		buffer_clear(typed);
	else if (n > 0)
		buffer_consume(typed, (size_t)n);
}

static void answer(struct holder *holder)
{
	_cleanup_json_ json_t *empty = json_object();

	message_send(holder->control, empty, NULL, 0);
}

static void publish(struct holder *holder, struct message *message)
{
	const char *label;
	json_t *dir;
	int number;

	if (holder->sandbox_dir || message->fds.count != 3 ||
	    json_unpack(message->body, "{si ss so}", "number", &number, "label", &label, "dir",
			&dir) < 0 ||
	    json_read_bytes(dir, &holder->sandbox_dir) < 0) {
		message_send_error(holder->control, &(struct sbx_error){ -EINVAL, NULL });
		return;
	}

	holder->number = (unsigned)number;
	holder->record = take_fd(&message->fds.items[0]);
	holder->listener = take_fd(&message->fds.items[1]);
	holder->sandbox_fd = take_fd(&message->fds.items[2]);
	buffer_append(&holder->name, &(uint32_t){ holder->number }, sizeof(uint32_t));
	buffer_append_string(&holder->name, label);
	channel_put(&holder->attachment, PACKET_NAME, holder->name.data, holder->name.size);
	if (holder->attachment.fd >= 0)
		lock_take(holder->record, SESSION_LOCK_ATTACHED, 0);
	answer(holder);
}

/* A command that was killed has left its modes on, and perhaps its last screen out of reach. */
static void reset_modes(struct holder *holder)
{
	_cleanup_buffer_ struct buffer undo = { 0 };

	emulator_put(holder, PACKET_ENDED, NULL, 0);
	if (holder->view == VIEW_LIVE && !holder->modes.alternate_screen) {
		terminal_modes_append_undo(&holder->modes, &undo);
		channel_put(&holder->attachment, PACKET_OUTPUT, undo.data, undo.size);
	} else if (holder->view != VIEW_NONE) {
		holder->view = VIEW_STALE;
	}
	holder->modes = (struct terminal_modes){ 0 };
	holder->scanner.size = 0;
}

static void enter_stage(struct holder *holder, enum stage stage)
{
	for (int i = 0; i < MAX_LAST_READS && program_read(holder); i++)
		continue;
	if (holder->stage == STAGE_RUNNING)
		reset_modes(holder);
	if (holder->record >= 0)
		lock_take(holder->record, SESSION_LOCK_ENDED, 0);
	buffer_clear(&holder->typed);
	holder->stage = stage;
}

void program_serve_control(struct holder *holder)
{
	_cleanup_(message_clear) struct message message = { 0 };
	const char *op = "finish";

	if (message_receive(holder->control, &message, NULL) >= 0)
		json_unpack(message.body, "{ss s?i}", "op", &op, "status", &holder->status);
	if (streq(op, "publish")) {
		publish(holder, &message);
	} else if (streq(op, "wait")) {
		enter_stage(holder, STAGE_ENDED);
		holder->program_waits = true;
	} else {
		enter_stage(holder, STAGE_FINISHED);
		closep(&holder->control);
	}
}

void program_release(struct holder *holder)
{
	if (holder->program_waits && holder->view == VIEW_LIVE) {
		holder->program_waits = false;
		answer(holder);
	}
}
