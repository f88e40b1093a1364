#include <sys/stat.h>

#include "launcher/state/base_identity.h"

uint64_t birth_time_ns(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return 0;
	return (uint64_t)status.st_birthtimespec.tv_sec * 1000000000 +
	       (uint64_t)status.st_birthtimespec.tv_nsec;
}
