/* What our programs send each other, and a job's captured output. */
#include "common/file.h"
#include "common/message.h"
#include "common/platform.h"
#include "launcher/plan/mounts.h"
#include "launcher/state/capture.h"
#include "tests/fuzz/fuzz.h"

/* The first byte says whether the rest gets a frame of ours, or must bring its own. */
static void as_message(const uint8_t *data, size_t size)
{
	_cleanup_(mount_list_clear) struct mount_list mounts = { 0 };
	_cleanup_(message_clear) struct message message = { 0 };
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	int pair[2];

	if (open_socket_pair(pair) < 0)
		abort();
	if (data[0] & 1)
		frame_send(pair[0], data + 1, size - 1, NULL, 0);
	else
		write_all(pair[0], data + 1, size - 1);
	close(pair[0]);

	if (message_receive(pair[1], &message, &err) == 0)
		mount_list_from_json(json_object_get(message.body, "mounts"), &mounts);
	close(pair[1]);
}

static void as_capture(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer output = { 0 };
	_cleanup_close_ int fd = open_anonymous_file();
	uint64_t offset = 0;

	if (write_all(fd, data, size) == 0 && capture_read(fd, &offset, &output) >= 0 &&
	    output.size > size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size > 0 && size < 32 << 10) {
		as_message(data, size);
		as_capture(data, size);
	}
	return 0;
}
