/* The calls of org.freedesktop.systemd1(5) that cgroups need. */
#include "launcher/host/user_manager_linux.h"

#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "launcher/host/environment.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define MANAGER SYSTEMD, "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define OWN_UNIT SYSTEMD, "/org/freedesktop/systemd1/unit/self"

enum {
	BUSCTL_TIMEOUT_MS = 10000,
};

static int run_busctl(struct buffer *out, const char *const *arguments)
{
	_cleanup_strv_ struct strv argv = { 0 }, env = { 0 };
	char *program = NULL;

	int r = environment_for_helper(&env, NULL);
	if (r >= 0)
		r = find_program("busctl", &program);
	if (r < 0)
		return r;

	strv_add_owned(&argv, program);
	strv_add_all(&argv, "--user", "--auto-start=no");
	if (strv_extend(&argv, arguments) < 0)
		return -ENOMEM;

	r = spawn_capture((struct spawn){ strv_items(&argv), strv_items(&env), .cwd = "/" },
			  BUSCTL_TIMEOUT_MS, out);
	return r > 0 ? -EIO : r;
}

#define busctl(out, ...) run_busctl(out, (const char *const[]){ __VA_ARGS__, NULL })

int user_manager_describe(struct user_manager *ret)
{
	_cleanup_buffer_ struct buffer answer = { 0 };

	int r = busctl(&answer, "get-property", MANAGER, "ControlGroup", "DefaultTasksMax");
	if (r < 0)
		return r;

	const char *path = answer.data ? text_after(answer.data, "s \"") : NULL;
	const char *end = path ? strstr(path, "\"\nt ") : NULL;
	if (!end)
		return -EBADMSG;

	ret->cgroup = strndup(path, (size_t)(end - path));
	ret->default_tasks = strtoull(end + strlen("\"\nt "), NULL, 10);
	return ret->cgroup ? 0 : -ENOMEM;
}

bool user_manager_delegates_to_us(void)
{
	static const char *const kinds[] = { SYSTEMD ".Scope", SYSTEMD ".Service" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		_cleanup_buffer_ struct buffer answer = { 0 };

		if (busctl(&answer, "get-property", OWN_UNIT, kinds[i], "Delegate") == 0)
			return answer.data && streq(answer.data, "b true\n");
	}
	return false;
}

int user_manager_start_scope(const char *unit, pid_t pid)
{
	_cleanup_free_ char *number = text_format("%d", (int)pid);

	/* clang-format off */
	return !number ? -ENOMEM : busctl(NULL, "call", MANAGER, "StartTransientUnit",
		"ssa(sv)a(sa(sv))", unit, "fail", "4",
		"PIDs", "au", "1", number,
		"Delegate", "b", "true",
		"CollectMode", "s", "inactive-or-failed",
		"Description", "s", "The commands of an sbx sandbox",
		"0");
	/* clang-format on */
}

int user_manager_attach(const char *unit, const char *subgroup, pid_t pid)
{
	_cleanup_free_ char *number = text_format("%d", (int)pid);

	return !number ? -ENOMEM
		       : busctl(NULL, "call", MANAGER, "AttachProcessesToUnit", "ssau", unit,
				subgroup, "1", number);
}
