/* Answering a request without libfuse. */
#include "fs/fuse/request.h"

#include <errno.h>

#include "common/file.h"

enum {
	LAST_KNOWN_OPCODE = 47, /* copy_file_range */
};

bool request_decline_if_new(int fd, const struct request_head *head)
{
	const struct {
		uint32_t size;
		int32_t error;
		uint64_t unique;
	} reply = { sizeof(reply), -ENOSYS, head->unique };

	if (head->opcode <= LAST_KNOWN_OPCODE)
		return false;
	/* It fails only if the caller has stopped waiting. */
	write_all(fd, &reply, sizeof(reply));
	return true;
}
