/* Building a Landlock ruleset from the rights that this kernel knows. */
#include "launcher/host/confine/landlock.h"

#include <linux/landlock.h>
#include <sys/syscall.h>

#include "common/error.h"
#include "common/platform.h"

/* Of the rights that we grant, those that the kernel accepts in a rule for a file. */
#define FILE_RIGHTS ((uint64_t)(LANDLOCK_FS_READ_FILE | LANDLOCK_FS_UNIX_SOCKET))

/* What each version of the interface brought. */
static const struct {
	int abi;
	struct landlock_limits adds;
} versions[] = {
	{ 1, { .fs = (1 << 13) - 1 } },
	{ LANDLOCK_ABI_REFER, { .fs = LANDLOCK_FS_REFER } },
	{ 3, { .fs = 1 << 14 } },
	{ 4, { .tcp = LANDLOCK_TCP_ALL } },
	{ 5, { .fs = 1 << 15 } },
	{ LANDLOCK_ABI_SCOPES,
	  { .scopes = LANDLOCK_SCOPE_ABSTRACT_SOCKETS | LANDLOCK_SCOPE_SIGNALS } },
	{ LANDLOCK_ABI_UNIX_SOCKETS, { .fs = LANDLOCK_FS_UNIX_SOCKET } },
};

int landlock_abi(void)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	return abi < 0 ? 0 : (int)abi;
}

int landlock_begin(struct landlock *out, struct landlock_limits limits)
{
	struct landlock_limits known = { 0 };
	int abi = landlock_abi();

	for (size_t i = 0; i < ARRAY_SIZE(versions) && versions[i].abi <= abi; i++) {
		known.fs |= versions[i].adds.fs & limits.fs;
		known.tcp |= versions[i].adds.tcp & limits.tcp;
		known.scopes |= versions[i].adds.scopes & limits.scopes;
	}

	/* The first version refuses every rename between directories, whatever the rules say. */
	if (!(known.fs & LANDLOCK_FS_REFER))
		known.fs = 0;

	*out = (struct landlock){ .fd = -1, .fs = known.fs };
	if (!known.fs && !known.tcp && !known.scopes)
		return 0;

	out->fd = (int)syscall(SYS_landlock_create_ruleset, &known, sizeof(known), 0);
	return out->fd < 0 ? negative_errno() : 0;
}

int landlock_allow(const struct landlock *ruleset, const char *path, uint64_t access)
{
	struct landlock_path_beneath_attr rule = { .allowed_access = access & ruleset->fs };

	if (!rule.allowed_access)
		return 0;

	int kind = access & ~FILE_RIGHTS ? O_LOOKUP : O_PATH;
	_cleanup_close_ int fd = open(path, kind | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : negative_errno();

	rule.parent_fd = fd;
	if (syscall(SYS_landlock_add_rule, ruleset->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
		return negative_errno();
	return 0;
}

int landlock_enforce(const struct landlock *ruleset)
{
	if (ruleset->fd >= 0 && syscall(SYS_landlock_restrict_self, ruleset->fd, 0) < 0)
		return negative_errno();
	return 0;
}

void landlock_clear(struct landlock *ruleset)
{
	closep(&ruleset->fd);
}
