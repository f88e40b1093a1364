#include <errno.h>

#include "launcher/host/mount_table.h"

/* Only overlays need it, and macOS has none. */
int mount_table_read(struct strv *out)
{
	(void)out;
	return -ENOTSUP;
}
