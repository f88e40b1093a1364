/* macOS has no Landlock. */
#include "launcher/host/confine/landlock.h"

int landlock_abi(void)
{
	return 0;
}
