/* Never called: a thread on macOS cannot have descriptors of its own, so a scout ends at once. */
#include "fs/fuse/scout.h"

void scout_list(const char *path)
{
	(void)path;
}
