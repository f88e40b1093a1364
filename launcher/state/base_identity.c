#include "launcher/state/base_identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/file.h"
#include "launcher/state/ids.h"

/* A symlink, since that is written whole by one system call. */
#define IDENTITY_LINK "base-identity"

/* Not the device, whose number may change at each mount. A freed inode is soon used again. */
uint32_t directory_identity(const char *path)
{
	uint64_t fields[2];
	struct stat status;

	if (stat(path, &status) < 0)
		return 0;
	fields[0] = status.st_ino;
	fields[1] = birth_time_ns(path);
	return (uint32_t)hash_bytes(fields, sizeof(fields));
}

void base_identity_save(const struct sbx_sandbox *sandbox)
{
	const char *base = sandbox->spec.policy->base;
	char text[sizeof("4294967295")];

	if (!base)
		return;
	snprintf(text, sizeof(text), "%" PRIu32, directory_identity(base));
	while (symlinkat(text, sandbox->dir_fd, IDENTITY_LINK) < 0 && errno == EEXIST &&
	       unlinkat(sandbox->dir_fd, IDENTITY_LINK, 0) == 0)
		continue;
}

uint32_t base_identity_load(const struct sbx_sandbox *sandbox)
{
	_cleanup_free_ char *text = NULL;

	if (read_link_at(sandbox->dir_fd, IDENTITY_LINK, &text) < 0)
		return 0;
	return (uint32_t)strtoul(text, NULL, 10);
}
