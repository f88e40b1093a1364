#include <errno.h>
#include <limits.h>
#include <mntent.h>

#include "common/error.h"
#include "launcher/host/mount_table.h"

enum {
	/* A source and a mount point with each byte escaped. The options may be cut off. */
	LONGEST_LINE = 9 * PATH_MAX,
};

int mount_table_read(struct strv *out)
{
	_cleanup_free_ char *line = malloc(LONGEST_LINE);
	struct mntent entry;

	FILE *table = line ? setmntent("/proc/self/mounts", "re") : NULL;
	if (!table)
		return negative_errno();
	while (getmntent_r(table, &entry, line, LONGEST_LINE))
		strv_add(out, entry.mnt_dir);
	endmntent(table);
	return out->failed ? -ENOMEM : 0;
}
