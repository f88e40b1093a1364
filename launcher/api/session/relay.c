/* Showing a session on the caller's terminal, and leaving that terminal as it was. */
#include <string.h>

#include "common/file.h"
#include "launcher/api/session/attachment.h"

enum {
	/* The library handles no signals, so it looks at the terminal's size this often. */
	TICK_MS = 100,
	/* Keys that the program does not read wait here, so that the detach key still works. */
	MAX_BACKLOG = 16 << 20,
	RELAYING = 0,
};

struct sbx_attachment *attachment_new(int *socket)
{
	struct sbx_attachment *attachment = calloc(1, sizeof(*attachment));

	if (attachment)
		channel_open(&attachment->holder, take_fd(socket));
	return attachment;
}

void sbx_attachment_free(struct sbx_attachment *attachment)
{
	if (!attachment)
		return;
	channel_close(&attachment->holder);
	free(attachment->label);
	free(attachment);
}

const char *sbx_attachment_sandbox(const struct sbx_attachment *attachment, unsigned *ret_number)
{
	if (attachment->label && ret_number)
		*ret_number = attachment->number;
	return attachment->label;
}

int attachment_check_terminal(struct sbx_error *err)
{
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		return 0;
	return error_set(
		err, -ENOTTY,
		"a session needs a terminal as standard input and output; with ssh, add -t");
}

static int show(struct sbx_attachment *attachment, const char *data, size_t size)
{
	terminal_modes_scan(&attachment->modes, &attachment->scanner, data, size);
	return write_all(STDOUT_FILENO, data, size) < 0 ? SBX_ATTACHMENT_DETACHED : RELAYING;
}

/* With @make_room, what comes next starts a line and has nothing of the session's below it. */
static void undo_modes(struct sbx_attachment *attachment, bool make_room)
{
	_cleanup_buffer_ struct buffer undo = { 0 };

	/* CAN ends a sequence that was cut short. */
	buffer_append_string(&undo, attachment->scanner.size > 0 ? "\030" : "");
	terminal_modes_append_undo(&attachment->modes, &undo);
	if (make_room)
		buffer_append_string(&undo, "\r\n\033[J");
	show(attachment, undo.data, undo.size);
}

static void take_name(struct sbx_attachment *attachment, const struct packet *packet)
{
	uint32_t number;

	if (attachment->label || packet->size < sizeof(number))
		return;
	memcpy(&number, packet->data, sizeof(number));
	attachment->number = number;
	attachment->label = strndup(packet->data + sizeof(number), packet->size - sizeof(number));
}

static int act(struct sbx_attachment *attachment, const struct packet *packet, int *ret_status,
	       struct sbx_error *err)
{
	switch (packet->kind) {
	case PACKET_PICTURE:
		undo_modes(attachment, false);
		return show(attachment, packet->data, packet->size);
	case PACKET_OUTPUT:
		return show(attachment, packet->data, packet->size);
	case PACKET_NAME:
		take_name(attachment, packet);
		return RELAYING;
	case PACKET_TAKEN:
		return SBX_ATTACHMENT_TAKEN;
	case PACKET_STATUS:
		if (packet->size == 0)
			return error_set(err, -EIO, "the session's program was killed");
		*ret_status = (uint8_t)packet->data[0];
		return SBX_ATTACHMENT_FINISHED;
	default:
		return RELAYING;
	}
}

static int receive(struct sbx_attachment *attachment, int *ret_status, struct sbx_error *err)
{
	struct packet packet;
	int r = RELAYING;

	if (channel_fill(&attachment->holder) < 0)
		return error_set(err, -EPIPE, "lost the connection to the session");
	while (r == RELAYING && channel_next(&attachment->holder, &packet))
		r = act(attachment, &packet, ret_status, err);
	return r;
}

static int send_keys(struct sbx_attachment *attachment)
{
	char keys[4096];

	ssize_t n = read(STDIN_FILENO, keys, sizeof(keys));
	if (n < 0 && (errno == EINTR || errno == EAGAIN))
		return RELAYING;
	if (n <= 0)
		return SBX_ATTACHMENT_DETACHED;

	size_t size = (size_t)n;
	bool detach = detach_key_find(&attachment->key, keys, &size);
	channel_put(&attachment->holder, PACKET_KEYS, keys, size);
	return detach ? SBX_ATTACHMENT_DETACHED : RELAYING;
}

static void send_size(struct sbx_attachment *attachment, bool even_if_same)
{
	struct winsize window = attachment->window;

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	if (even_if_same || memcmp(&window, &attachment->window, sizeof(window)) != 0)
		channel_put(&attachment->holder, PACKET_SIZE, &window, sizeof(window));
	attachment->window = window;
}

static int relay_once(struct sbx_attachment *attachment, int wake_fd, int *ret_status,
		      struct sbx_error *err)
{
	enum {
		WAKE,
		KEYS,
		HOLDER
	};
	struct channel *holder = &attachment->holder;
	struct pollfd fds[] = {
		[WAKE] = { wake_fd, POLLIN, 0 },
		[KEYS] = { STDIN_FILENO, channel_backlog(holder) < MAX_BACKLOG ? POLLIN : 0, 0 },
		[HOLDER] = channel_wanted(holder, true),
	};

	if (poll(fds, ARRAY_SIZE(fds), TICK_MS) < 0 && errno != EINTR)
		return error_errno(err, negative_errno(), "cannot wait for the session");
	if (fds[WAKE].revents)
		return SBX_ATTACHMENT_WOKEN;

	send_size(attachment, false);
	int r = fds[KEYS].revents ? send_keys(attachment) : RELAYING;
	/* If the holder has gone, its last packets say why. */
	if (channel_flush(holder) == -ENOMEM)
		return error_oom(err);
	if (r == RELAYING && (fds[HOLDER].revents & ~POLLOUT))
		r = receive(attachment, ret_status, err);
	return r;
}

static int make_raw(struct termios *ret_saved)
{
	if (tcgetattr(STDIN_FILENO, ret_saved) < 0)
		return negative_errno();

	struct termios raw = *ret_saved;
	cfmakeraw(&raw);
	return tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) < 0 ? negative_errno() : 0;
}

int sbx_attachment_relay(struct sbx_attachment *attachment, char detach_key, int wake_fd,
			 int *ret_status, struct sbx_error *err)
{
	struct termios saved;

	if (attachment->holder.fd < 0)
		return error_set(err, -EINVAL, "this attachment has ended; attach again");
	if ((unsigned char)detach_key >= ' ' || detach_key == '\033')
		return error_set(err, -EINVAL, "the detach key must be a control key but Escape");

	int r = make_raw(&saved);
	if (r < 0)
		return error_errno(err, r, "cannot take the terminal");

	attachment->key.control = detach_key;
	send_size(attachment, true);
	while (r == RELAYING)
		r = relay_once(attachment, wake_fd, ret_status, err);

	channel_close(&attachment->holder);
	undo_modes(attachment, r != SBX_ATTACHMENT_FINISHED);
	/* Reports of the mouse or of keys that are on their way are not for whoever reads next. */
	tcsetattr(STDIN_FILENO, r == SBX_ATTACHMENT_FINISHED ? TCSADRAIN : TCSAFLUSH, &saved);
	return r;
}
