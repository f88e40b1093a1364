/* macOS has no way that sbx knows of. */
#include "launcher/helpers/supervisor/abort.h"

void workspace_abort(int root_fd)
{
	(void)root_fd;
}
