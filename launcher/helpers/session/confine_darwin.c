/* Confining the emulator on macOS. */
#include <errno.h>
#include <stdint.h>

#include "launcher/helpers/session/confine.h"

/* From <sandbox.h>, which marks it as deprecated and offers nothing in its place. */
int sandbox_init(const char *profile, uint64_t flags, char **error);

int emulator_confine(void)
{
	char *error;

	return sandbox_init("(version 1) (deny default)", 0, &error) < 0 ? -EPERM : 0;
}
