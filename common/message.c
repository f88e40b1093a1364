/* A message is one frame that holds JSON. */
#include "common/message.h"

#include <string.h>

int message_send(int socket, const json_t *body, const int *fds, size_t fd_count)
{
	_cleanup_free_ char *text = NULL;

	int r = json_to_text(body, &text, NULL);
	return r < 0 ? r : frame_send(socket, text, strlen(text), fds, fd_count);
}

int message_send_error(int socket, const struct sbx_error *error)
{
	_cleanup_json_ json_t *body = json_pack("{s:{s:i,s:o}}", "error", "code", error->code,
						"message", json_text(sbx_error_message(error)));

	return message_send(socket, body, NULL, 0);
}

static int decode(const struct buffer *text, struct message *out, struct sbx_error *err)
{
	const char *reason;
	int code;

	out->body = json_loadb(text->data, text->size, JSON_ALLOW_NUL, NULL);
	if (!json_is_object(out->body))
		return error_set(err, -EBADMSG, "cannot read a message from a helper program");
	if (json_unpack(out->body, "{s:{s:i,s:s}}", "error", "code", &code, "message", &reason) ==
	    0)
		return error_set(err, code < -4095 ? -EIO : code, "%s", reason);
	return 0;
}

int message_receive(int socket, struct message *out, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = frame_receive(socket, &text, &out->fds);
	if (r == -EPIPE)
		return error_set(err, r, "a helper program ended without an answer");
	if (r < 0)
		return error_errno(err, r, "cannot hear from a helper program");

	r = decode(&text, out, err);
	if (r < 0)
		message_clear(out);
	return r;
}

void message_clear(struct message *message)
{
	json_decref(TAKE_PTR(message->body));
	frame_fds_clear(&message->fds);
}
