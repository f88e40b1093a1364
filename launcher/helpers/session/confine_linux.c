/* Confining the emulator on Linux. */
#include <sys/resource.h>

#include "common/error.h"
#include "launcher/helpers/session/confine.h"
#include "launcher/host/confine/filter.h"

int emulator_confine(void)
{
	int no_listener;

	/* AddressSanitizer reserves far more. A limit that is lower already stays. */
#ifndef __SANITIZE_ADDRESS__
	setrlimit(RLIMIT_AS, &(struct rlimit){ 512 << 20, 512 << 20 });
#endif
	if (setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0)
		return negative_errno();
	return filter_load(FILTER_SCREEN, &no_listener);
}
