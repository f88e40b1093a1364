/* macOS has no user namespace of attributes, so none of a host file's show. */
#include "fs/layer/xattrs.h"

int xattrs_read(int fd, struct buffer *out)
{
	(void)fd, (void)out;
	return 0;
}
