/*
 * The container provider. The engine runs our init, which takes the command, its environment and
 * its streams from the supervisor, so the engine never sees or stores any of them.
 *
 * An engine can only bind. Text files, empty directories and symlinks are therefore staged in the
 * command's launch directory, and bound from there.
 */

#include <inttypes.h>
#include <pwd.h>

#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/environment.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/policy/engine.h"
#include "launcher/state/containers.h"

#define CONTROL_INSIDE "/run/sbx/control"

static const char *unsupported_option(const struct policy *policy)
{
	for (size_t i = 0; i < policy->read_count; i++)
		if (path_below("/etc", policy->reads[i].source))
			return "--read of / or /etc";
	if (policy->overlays.count > 0)
		return "--overlay";
	return policy->nested ? "--nested" : NULL;
}

static int fill_mounts(struct launch *launch, struct sbx_error *err)
{
	const struct policy *policy = launch->spec->policy;
	const char *option = unsupported_option(policy);

	if (option)
		return error_set(err, -ENOTSUP,
				 "%s does not work in a container; use --provider process", option);

	int r = container_find_engine(&policy->container_engine, &launch->runner,
				      launch->preview ? NULL : err);
	if (r < 0 && !launch->preview)
		return r;
	if (r < 0 && policy->container_engine.count > 0)
		strv_extend(&launch->runner, strv_items(&policy->container_engine));
	else if (r < 0)
		strv_add(&launch->runner, "podman");

	/* An empty one stands for the image's, which init fills in. */
	strv_env_set(&launch->env, "PATH", "");
	strv_add(&launch->notes, "PATH is the image's, unless the policy sets it.");
	if (policy->net != NET_HOST && !container_joins_network(policy))
		strv_add(&launch->notes, "Each command has a loopback of its own.");

	r = environment_for_engine(&launch->runner_env, err);
	return r < 0 ? r : plan_own_root(launch, false, err);
}

/* Both engines read --mount as one record of CSV. */
static void append_field(struct buffer *out, const char *key, const char *value)
{
	bool quoted = strpbrk(value, ",\"\r\n") != NULL;

	buffer_printf(out, ",%s%s=", quoted ? "\"" : "", key);
	for (; *value; value++)
		buffer_append(out, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
	buffer_append_string(out, quoted ? "\"" : "");
}

static void add_bind(struct launch *launch, const char *source, const char *dest, bool writable)
{
	struct buffer record = { 0 };

	buffer_append_string(&record, "type=bind");
	append_field(&record, "source", source);
	append_field(&record, "destination", dest);
	buffer_append_string(&record, writable ? "" : ",readonly");

	strv_add(&launch->runner, "--mount");
	strv_add_owned(&launch->runner, buffer_take(&record));
}

/* If the entry lies in a MOUNT_EMPTY, its path in the launch directory. Else NULL. */
static char *path_in_empty_dir(const struct mount_list *mounts, size_t index)
{
	const char *dest = mounts->entries[index].dest;
	const struct mount_entry *outermost = NULL;

	for (const struct mount_entry *at = &mounts->entries[index];; outermost = at) {
		at = mount_list_parent(mounts, at);
		if (!at || at->kind != MOUNT_EMPTY)
			break;
	}
	if (!outermost || streq(outermost->dest, dest))
		return NULL;
	return text_format("%td/%s", outermost - mounts->entries,
			   path_below(dest, outermost->dest));
}

static void stage_mount_point(struct launch *launch, const char *source, const char *staged_path)
{
	struct stat status;

	if (stat(source, &status) == 0 && !S_ISDIR(status.st_mode))
		mount_list_add(&launch->staged, MOUNT_TEXT, "", staged_path);
	else
		mount_list_add(&launch->staged, MOUNT_EMPTY, NULL, staged_path);
}

/* Engines refuse two mounts at one path. */
static bool is_covered(const struct mount_list *mounts, size_t index)
{
	return index + 1 < mounts->count &&
	       streq(mounts->entries[index].dest, mounts->entries[index + 1].dest);
}

static void add_mount(struct launch *launch, size_t index)
{
	const struct mount_entry *entry = &launch->mounts.entries[index];
	_cleanup_free_ char *staged_path = path_in_empty_dir(&launch->mounts, index);
	bool generated = entry->kind == MOUNT_EMPTY || entry->kind == MOUNT_TEXT ||
			 entry->kind == MOUNT_SYMLINK;

	if (is_covered(&launch->mounts, index))
		return;

	if (!generated) {
		if (staged_path)
			stage_mount_point(launch, entry->source ? entry->source : "/", staged_path);
		add_bind(launch, entry->source ? entry->source : launch->mount_point, entry->dest,
			 mount_is_writable(entry));
	} else if (staged_path) {
		mount_list_add(&launch->staged, entry->kind, entry->source, staged_path);
	} else {
		_cleanup_free_ char *name = text_format("%zu", index);
		_cleanup_free_ char *staged =
			text_format("%s/%s/%zu", launch->spec->dir, launch->launch_dir, index);

		/* A symlink cannot be bound, and the image's root cannot be written. */
		launch->runner.failed |= !name || !staged;
		if (launch->runner.failed || entry->kind == MOUNT_SYMLINK)
			return;
		mount_list_add(&launch->staged, entry->kind, entry->source, name);
		add_bind(launch, staged, entry->dest, false);
	}
}

/*
 * A rootless runtime sets up as the container's root, and FUSE admits none but the caller. So that
 * root must be the caller, which rules out --userns=keep-id, and init takes the caller's ids
 * itself.
 */
static void add_user(const struct policy *policy, bool rootless, struct strv *argv)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	strv_add(argv, "--userns=host");
	if (!rootless) {
		strv_addf(argv, "--user=%u:%u", (unsigned)geteuid(), (unsigned)getegid());
		return;
	}

	/* Only with this capability may a namespace map its parent's root. */
	strv_add_all(argv, "--user=0:0", "--cap-add=SETFCAP");
	/* docker's filter forbids that namespace. init loads the one that every command has. */
	if (container_is_docker(&policy->container_engine)) {
		strv_add(argv, "--security-opt=seccomp=unconfined");
		return;
	}
	getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found);
	if (found)
		strv_addf(argv, "--hostuser=%u", (unsigned)geteuid());
}

static void add_isolation(struct launch *launch, bool rootless)
{
	const struct policy *policy = launch->spec->policy;
	struct strv *argv = &launch->runner;

	strv_add_all(argv, "--cap-drop=ALL", "--security-opt=no-new-privileges",
		     "--security-opt=label=disable", "--read-only", "--init=false",
		     "--no-healthcheck", "--log-driver=none", "--stop-timeout=0", "--workdir=/");

	if (policy->net == NET_HOST)
		strv_add(argv, "--network=host");
	else if (launch->network_pid && container_joins_network(policy))
		strv_addf(argv, "--network=ns:/proc/%d/ns/net", (int)launch->network_pid);
	else
		strv_add(argv, "--network=none");

	if (!container_is_docker(&policy->container_engine))
		strv_add_all(argv, "--read-only-tmpfs=false", "--image-volume=ignore",
			     "--systemd=false", "--http-proxy=false");
	add_user(policy, rootless, argv);
	if (policy->limits.memory_bytes)
		strv_addf(argv, "--shm-size=%" PRIu64, policy->limits.memory_bytes);
}

/* Call it while the runner's argv holds only the engine's own words. */
static int stage_clean_up(struct launch *launch, const char *name, struct sbx_error *err)
{
	_cleanup_strv_ struct strv argv = { 0 };
	_cleanup_free_ char *text = NULL;

	strv_extend(&argv, strv_items(&launch->runner));
	strv_add_all(&argv, "rm", "--force", name);

	_cleanup_json_ json_t *removal = json_pack("{s:o,s:o}", "argv", json_bytes_list(&argv),
						   "env", json_bytes_list(&launch->runner_env));
	int r = json_to_text(removal, &text, err);
	if (r == 0)
		mount_list_add(&launch->staged, MOUNT_TEXT, text, LAUNCH_CLEAN_UP);
	return r;
}

static int fill_runner(struct launch *launch, struct sbx_error *err)
{
	const struct sandbox_spec *spec = launch->spec;
	struct strv *argv = &launch->runner;

	launch->launch_dir = text_format(LAUNCH_DIR_PREFIX "%s", launch->token);
	_cleanup_free_ char *name = text_format("sbx-%s-%s", spec->id, launch->token);
	_cleanup_free_ char *control =
		text_format("%s/" LAUNCH_DIR_PREFIX "%s/" LAUNCH_CONTROL, spec->dir, launch->token);
	if (!launch->launch_dir || !name || !control)
		return error_oom(err);

	bool rootless = false;
	int r = container_examine_engine(&spec->policy->container_engine, &rootless,
					 launch->preview ? NULL : err);
	if (r >= 0 || launch->preview)
		r = stage_clean_up(launch, name, err);
	/* Only now, since the clean-up is stored and a proxy's address may hold a password. */
	if (r >= 0)
		r = environment_for_pull(&launch->runner_env, err);
	if (r < 0)
		return r;

	strv_add_all(argv, "run", "--rm", "--name", name);
	strv_addf(argv, "--label=sbx.sandbox=%s", spec->id);
	add_isolation(launch, rootless);
	for (size_t i = 0; i < launch->mounts.count; i++)
		add_mount(launch, i);
	add_bind(launch, control, CONTROL_INSIDE, false);
	strv_add_all(argv, "--entrypoint", INIT_INSIDE, "--", spec->policy->image, CONTROL_INSIDE);
	return 0;
}

const struct provider provider_container = { fill_mounts, fill_runner };
