#include "launcher/helpers/supervisor/order.h"

#include "common/file.h"
#include "common/message.h"
#include "common/platform.h"

static int read_texts(const json_t *json, struct order *out)
{
	const struct {
		const char *key;
		char **text;
		struct strv *list;
	} fields[] = {
		{ "argv", .list = &out->argv },
		{ "env", .list = &out->env },
		{ "workspace", .text = &out->workspace },
		{ "cwd", .text = &out->cwd },
		{ "step", .text = &out->step },
		{ "mount_point", .text = &out->mount_point },
		{ "runner", .list = &out->runner },
		{ "runner_env", .list = &out->runner_env },
		{ "launch_dir", .text = &out->launch_dir },
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(fields); i++) {
		const json_t *value = json_object_get(json, fields[i].key);

		r = fields[i].text ? json_read_bytes(value, fields[i].text)
				   : json_read_bytes_list(value, fields[i].list);
	}
	return r;
}

static int read_order(struct message *message, struct order *out)
{
	json_int_t timeout_ms, max_output;
	int modes[3], present, assemble;
	size_t next = 0;

	if (json_unpack(message->body, "{s:I,s:I,s:[iii],s:i,s:b}", "timeout_ms", &timeout_ms,
			"max_output", &max_output, "modes", &modes[0], &modes[1], &modes[2], "fds",
			&present, "assemble_root", &assemble) < 0 ||
	    (size_t)__builtin_popcount((unsigned)present) != message->fds.count)
		return -EBADMSG;

	out->timeout_ms = (uint64_t)timeout_ms;
	out->max_output = (uint64_t)max_output;
	out->assemble_root = assemble;
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		out->modes[i] = (enum stream_mode)modes[i];
	for (size_t i = 0; i < ORDER_FD_COUNT; i++)
		out->fds[i] = present & (1 << i) ? take_fd(&message->fds.items[next++]) : -1;

	int r = read_texts(message->body, out);
	if (r == 0)
		r = mount_list_from_json(json_object_get(message->body, "staged"), &out->staged);
	return r < 0 ? r
		     : mount_list_from_json(json_object_get(message->body, "mounts"), &out->mounts);
}

int order_receive(int socket, struct order *out, struct sbx_error *err)
{
	_cleanup_(message_clear) struct message message = { 0 };

	int r = message_receive(socket, &message, err);
	if (r >= 0)
		r = sandbox_spec_from_json(json_object_get(message.body, "spec"), &out->spec, err);
	if (r < 0)
		return r;

	r = read_order(&message, out);
	if (r < 0)
		return error_errno(err, r, "the supervisor cannot read its order");

	out->dir_fd = open_directory_at(AT_FDCWD, out->spec.dir);
	if (out->dir_fd < 0)
		return error_errno(err, out->dir_fd, "cannot open '%s'", out->spec.dir);
	return 0;
}
