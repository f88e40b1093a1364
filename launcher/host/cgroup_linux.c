/*
 * Finding where a sandbox's cgroup may be made, and putting a command in it.
 *
 *   CALLER/sbx-callers   the processes that were in the caller's cgroup, and so sbx's helpers
 *   CALLER/sbx-ID        the commands
 * or
 *   sbx-ID.scope/sbx-ID  the commands
 */
#include "launcher/host/cgroup.h"

#include <inttypes.h>
#include <sys/xattr.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/user_manager_linux.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CALLERS "sbx-callers"

enum {
	/* Meanwhile processes fork, and other commands make or remove the same cgroup. */
	TRIES = 6,
	FIRST_PAUSE_MS = 10,
	SCOPE_TIMEOUT_MS = 5000,
};

/* The file's text after a newline, so that a search for "\nKEY" finds the first line too. */
static char *read_lines(const char *directory, const char *name)
{
	_cleanup_free_ char *path = path_join(directory, name);
	_cleanup_buffer_ struct buffer text = { 0 };

	buffer_append_string(&text, "\n");
	if (!path || read_file_at(AT_FDCWD, path, 1 << 20, &text) < 0)
		return NULL;
	return buffer_take(&text);
}

static int set_text(const char *directory, const char *name, const char *text)
{
	_cleanup_free_ char *path = path_join(directory, name);
	if (!path || !text)
		return -ENOMEM;

	_cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
}

static int set_number(const char *directory, const char *name, uint64_t value)
{
	_cleanup_free_ char *text = text_format("%" PRIu64, value);

	return set_text(directory, name, text);
}

/* NULL if the process's cgroup does not show. */
static char *directory_of(pid_t pid)
{
	_cleanup_free_ char *process = text_format("/proc/%d", (int)pid);
	_cleanup_free_ char *memberships = process ? read_lines(process, "cgroup") : NULL;
	const char *path = memberships ? strstr(memberships, "\n0::/") : NULL;

	if (!path || text_after(path, "\n0::/.."))
		return NULL;
	path += strlen("\n0::");
	return text_format(CGROUP_ROOT "%.*s", (int)strcspn(path, "\n"), path);
}

static bool has_controllers(const char *directory)
{
	_cleanup_free_ char *controllers = read_lines(directory, "cgroup.controllers");

	return controllers && strstr(controllers, "memory") && strstr(controllers, "pids");
}

/*
 * The right to write says so only for an ordinary user outside the user's systemd. Root has it
 * everywhere, and a user in every unit of that manager, which marks none before version 255.
 */
static bool is_delegated(const char *own)
{
	char mark = 0;

	if (access(own, W_OK) < 0)
		return false;
	if (getxattr(own, "user.delegate", &mark, 1) == 1 && mark == '1')
		return true;
	return strstr(own, "/user@") ? user_manager_delegates_to_us() : geteuid() != 0;
}

/* A limit that cannot be read counts as one. */
static bool has_limit(const char *directory, uint64_t default_tasks)
{
	static const char *const limits[] = {
		"memory.max", "memory.high", "memory.swap.max", "memory.zswap.max", "pids.max",
		"cpu.max",    "cpuset.cpus", "cpuset.mems",	"io.max",
	};
	_cleanup_close_ int fd = open_directory_at(AT_FDCWD, directory);

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		_cleanup_buffer_ struct buffer value = { 0 };

		int r = fd < 0 ? -EIO : read_file_at(fd, limits[i], 64 << 10, &value);
		if (r < 0 && r != -ENOENT)
			return true;
		if (value.size == 0 || value.data[0] < '0' || value.data[0] > '9')
			continue;
		/* Every unit has systemd's default, and so will the scope. */
		if (!streq(limits[i], "pids.max") || strtoull(value.data, NULL, 10) < default_tasks)
			return true;
	}
	return false;
}

/* A service of the system may have limits that we cannot see, such as IPAddressDeny=. */
static bool is_users_own(const char *own, const char *manager)
{
	_cleanup_free_ char *slice = path_dirname(manager);
	const char *unit = slice ? path_below(own, slice) : NULL;

	return path_below(own, manager) || (unit && text_after(unit, "session-"));
}

/* Why a command may not go from @own to a scope, or NULL. */
static const char *obstacle_to_scope(const char *own)
{
	struct user_manager described;

	if (user_manager_describe(&described) < 0)
		return "this cgroup is not delegated, and no systemd of yours answers";

	_cleanup_free_ char *path = described.cgroup;
	_cleanup_free_ char *manager = text_format(CGROUP_ROOT "%s", path);
	_cleanup_free_ char *left = strdup(own);
	if (!manager || !left)
		return "out of memory";
	if (!is_users_own(own, manager))
		return "this cgroup is not delegated, and belongs to no login of yours";
	if (!has_controllers(manager))
		return "your systemd lacks the memory or the pids controller";

	for (; !path_below(manager, left); *strrchr(left, '/') = '\0')
		if (has_limit(left, described.default_tasks))
			return "this cgroup is not delegated, and has limits that a command must "
			       "not "
			       "leave";
	return NULL;
}

struct cgroup_place cgroup_find_place(void)
{
	_cleanup_free_ char *own = directory_of(getpid());

	if (!own || !has_controllers(CGROUP_ROOT))
		return (struct cgroup_place){
			.obstacle = "there is no cgroup v2 with the memory and pids controllers"
		};

	bool prepared = streq(path_basename(own), CALLERS);
	if (prepared)
		*strrchr(own, '/') = '\0';
	if (has_controllers(own) && (prepared ? access(own, W_OK) == 0 : is_delegated(own)))
		return (struct cgroup_place){ .parent = TAKE_PTR(own) };

	const char *obstacle = obstacle_to_scope(own);
	return (struct cgroup_place){ .in_scope = !obstacle, .obstacle = obstacle };
}

void cgroup_place_clear(struct cgroup_place *place)
{
	free(place->parent);
	*place = (struct cgroup_place){ 0 };
}

static int make_cgroup(const char *directory)
{
	return mkdir(directory, 0755) < 0 && errno != EEXIST ? negative_errno() : 0;
}

/* Moves the processes of @parent to its child @name, after which it can limit its children. */
static int make_inner_node(const char *parent, const char *name)
{
	_cleanup_free_ char *child = path_join(parent, name);
	int r = child ? make_cgroup(child) : -ENOMEM;
	if (r < 0)
		return r;

	r = -EBUSY;
	for (unsigned try = 0; r == -EBUSY && try < TRIES; try++) {
		_cleanup_free_ char *lines = read_lines(parent, "cgroup.procs");
		_cleanup_strv_ struct strv pids = { 0 };

		strv_split(&pids, lines ? lines : "", '\n');
		STRV_FOREACH(pid, &pids)
			set_text(child, "cgroup.procs", pid);
		r = set_text(parent, "cgroup.subtree_control", "+memory +pids");
	}
	return r;
}

void cgroup_prepare_place(struct cgroup_place *place)
{
	if (place->parent && make_inner_node(place->parent, CALLERS) < 0) {
		cgroup_place_clear(place);
		place->obstacle = "this cgroup is delegated, but its processes cannot be moved";
	}
}

static int enter_child(const char *parent, const char *name, pid_t pid)
{
	_cleanup_free_ char *child = path_join(parent, name);

	int r = child ? make_cgroup(child) : -ENOMEM;
	return r < 0 ? r : set_number(child, "cgroup.procs", (uint64_t)pid);
}

/* The first command starts the scope, and systemd removes it after the last. */
static int enter_scope(const char *name, pid_t pid)
{
	_cleanup_free_ char *unit = text_format("%s.scope", name);
	_cleanup_free_ char *subgroup = text_format("/%s", name);

	if (!unit || !subgroup)
		return -ENOMEM;
	if (user_manager_start_scope(unit, pid) < 0)
		return user_manager_attach(unit, subgroup, pid);

	for (uint64_t end = monotonic_ms() + SCOPE_TIMEOUT_MS; monotonic_ms() < end; sleep_ms(2)) {
		_cleanup_free_ char *directory = directory_of(pid);

		if (directory && streq(path_basename(directory), unit))
			return make_inner_node(directory, name);
	}
	return -ETIMEDOUT;
}

int cgroup_limit_tasks(const char *directory, uint64_t tasks)
{
	return set_number(directory, "pids.max", tasks);
}

static int set_limits(const char *directory, uint64_t memory_bytes, uint64_t tasks)
{
	int r = tasks ? cgroup_limit_tasks(directory, tasks) : 0;
	if (r < 0 || !memory_bytes)
		return r;

	/* Missing where the kernel has no swap. */
	set_number(directory, "memory.swap.max", 0);
	return set_number(directory, "memory.max", memory_bytes);
}

char *cgroup_enter(const struct cgroup_place *place, const char *id, uint64_t memory_bytes,
		   uint64_t tasks, pid_t pid)
{
	_cleanup_free_ char *name = text_format("sbx-%s", id);

	if (!name || (!place->parent && !place->in_scope))
		return NULL;

	for (unsigned try = 0; try < TRIES; sleep_ms(FIRST_PAUSE_MS << try++)) {
		int r = place->parent ? enter_child(place->parent, name, pid)
				      : enter_scope(name, pid);
		if (r == -ETIMEDOUT)
			break;
		if (r < 0)
			continue;

		_cleanup_free_ char *directory =
			place->parent ? path_join(place->parent, name) : directory_of(pid);
		if (directory && streq(path_basename(directory), name) &&
		    set_limits(directory, memory_bytes, tasks) == 0)
			return TAKE_PTR(directory);
	}
	return NULL;
}

static uint64_t count(const char *directory, const char *name, const char *label)
{
	_cleanup_free_ char *events = read_lines(directory, name);
	const char *line = events ? strstr(events, label) : NULL;

	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

struct cgroup_events cgroup_events(const char *directory)
{
	return (struct cgroup_events){
		.memory_kills = count(directory, "memory.events", "\noom_kill "),
		.refused_forks = count(directory, "pids.events", "\nmax "),
	};
}
