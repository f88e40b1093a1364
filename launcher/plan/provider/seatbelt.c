/*
 * The process provider on macOS: sandbox-exec with a profile that denies by default.
 *
 * No path is ever part of the profile's text. Each is a parameter, given with -D. The last rule
 * that matches decides, so the deny rules come after what they limit.
 */
#include "common/path.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/plan/provider/machine.h"
#include "launcher/plan/provider/provider.h"
#include "launcher/plan/provider/show.h"
#include "launcher/plan/provider/trust.h"

/* Never looked up on PATH. */
#define SANDBOX_EXEC "/usr/bin/sandbox-exec"

static const char *const system_paths[] = {
	"/Applications/Xcode.app",
	"/Library/Apple",
	"/Library/Developer",
	"/Library/Frameworks",
	"/Library/Java",
	"/System/Library",
	"/System/Cryptexes",
	"/System/Volumes/Preboot/Cryptexes",
	"/bin",
	"/etc",
	"/nix/store",
	"/opt",
	"/sbin",
	"/usr",
	"/var/db/dyld",
	"/var/db/timezone",
	"/var/select",
};

/* The kernel sees these under /private, and programs name them without. */
static const char *const aliased[] = { "/etc", "/tmp", "/var" };

static const char preamble[] =
	"(version 1)\n"
	"(deny default)\n"
	"(allow process-exec process-fork)\n"
	"(allow signal (target same-sandbox))\n"
	"(deny process-info*)\n"
	"(allow process-info* (target same-sandbox))\n"
	"(allow sysctl-read\n"
	"  (sysctl-name-prefix \"hw.\") (sysctl-name-prefix \"machdep.cpu.\")\n"
	"  (sysctl-name-prefix \"kern.os\") (sysctl-name-prefix \"kern.max\")\n"
	"  (sysctl-name \"kern.argmax\" \"kern.hostname\" \"kern.ngroups\" \"kern.usrstack64\"\n"
	"    \"kern.version\" \"sysctl.proc_cputype\" \"vm.loadavg\"))\n"
	"(allow mach-lookup (global-name \"com.apple.system.opendirectoryd.libinfo\"))\n"
	"(allow ipc-posix-sem)\n"
	"(allow pseudo-tty)\n"
	"(allow file-read-metadata)\n"
	"(allow file-read* (literal \"/\") (literal \"/dev/random\") (literal \"/dev/urandom\"))\n"
	"(allow file-read* file-write-data (literal \"/dev/null\") (literal \"/dev/zero\")\n"
	"  (subpath \"/dev/fd\"))\n"
	"(allow file-read* file-write* file-ioctl (literal \"/dev/ptmx\") (literal \"/dev/tty\")\n"
	"  (require-all (regex #\"^/dev/ttys[0-9]+$\") (extension \"com.apple.sandbox.pty\")))\n"
	"(allow system-socket (socket-domain AF_UNIX))\n";

static const char host_network[] =
	"(allow network-bind network-inbound (local ip))\n"
	"(allow network-outbound (remote ip) (literal \"/private/var/run/mDNSResponder\"))\n";

/*
 * Go's programs, and all that use Apple's TLS, have trustd check certificates. It runs outside the
 * sandbox and may fetch what a certificate names, so a sandbox that reaches no host does not get
 * it.
 */
static const char certificate_checks[] =
	"(allow mach-lookup (global-name \"com.apple.trustd.agent\"))\n";

struct seatbelt_profile {
	struct buffer text;
	struct strv *argv;
	unsigned count;
};

/* Appends the filters for one spelling of a path. */
static void add_filters(struct seatbelt_profile *profile, const char *prefix, const char *path)
{
	bool wildcard = text_ends_with(path, "*");
	unsigned number = profile->count++;

	strv_add(profile->argv, "-D");
	strv_addf(profile->argv, "P%u=%s%.*s", number, prefix, (int)strlen(path) - wildcard, path);
	if (wildcard)
		buffer_printf(&profile->text, "\n  (prefix (param \"P%u\"))", number);
	else
		buffer_printf(&profile->text,
			      "\n  (literal (param \"P%u\")) (subpath (param \"P%u\"))", number,
			      number);
}

static void add_path(struct seatbelt_profile *profile, const char *path)
{
	const char *bare = text_after(path, "/private/") ? path + strlen("/private") : path;

	for (size_t i = 0; i < ARRAY_SIZE(aliased); i++)
		if (path_below(bare, aliased[i])) {
			add_filters(profile, "", bare);
			add_filters(profile, "/private", bare);
			return;
		}
	add_filters(profile, "", path);
}

/* Without a filter a rule would hold everywhere, so an empty list gives no rule. */
static void add_rule(struct seatbelt_profile *profile, const char *head, const struct strv *paths,
		     const char *tail)
{
	profile->text.failed |= paths->failed;
	if (paths->count == 0)
		return;

	buffer_append_string(&profile->text, head);
	STRV_FOREACH(path, paths)
		add_path(profile, path);
	buffer_append_string(&profile->text, tail);
}

/* In a mask a last "*" is a wildcard. An allowed path must never be taken for one. */
static void add_allowed(struct strv *paths, const char *path)
{
	strv_addf(paths, "%s%s", path, text_ends_with(path, "*") ? "/" : "");
}

static void add_allow_rules(struct seatbelt_profile *profile, const struct mount_list *mounts,
			    const struct strv *own)
{
	_cleanup_strv_ struct strv readable = { 0 }, writable = { 0 };

	STRV_FOREACH(path, own)
		add_allowed(&writable, path);
	for (size_t i = 0; i < mounts->count; i++) {
		const struct mount_entry *entry = &mounts->entries[i];

		if (entry->kind == MOUNT_READ || entry->kind == MOUNT_WRITE)
			add_allowed(entry->kind == MOUNT_READ ? &readable : &writable,
				    entry->source);
	}

	add_rule(profile, "(allow file-read*", &readable, ")\n");
	add_rule(profile, "(allow file-read* file-write* network-bind network-outbound", &writable,
		 ")\n");
}

static int add_deny_rules(struct seatbelt_profile *profile, const struct sandbox_spec *spec,
			  const struct strv *own, struct sbx_error *err)
{
	_cleanup_strv_ struct strv masks = { 0 };

	int r = masks_collect(spec->state_dir, &masks, err);
	if (r < 0)
		return r;

	/* The base is seen through the workspace alone, where its rules hold. */
	if (spec->policy->base)
		add_allowed(&masks, spec->policy->base);

	/* The sandbox's own directories lie in the state directory, which is masked. */
	add_rule(profile,
		 "(deny file-read-data file-read-xattr file-write* network-outbound process-exec\n"
		 " (require-all (require-any",
		 &masks, ")\n");
	add_rule(profile, " (require-not (require-any", own, "))))\n");
	return 0;
}

/* The lists of authorities lie in the state directory too, but are only to be read. */
static void add_trust_rule(struct seatbelt_profile *profile, const struct launch *launch)
{
	_cleanup_strv_ struct strv lists = { 0 };

	for (size_t i = 0; i < launch->mounts.count; i++) {
		const struct mount_entry *entry = &launch->mounts.entries[i];
		const char *rest = entry->kind == MOUNT_READ
					   ? text_after(entry->source, launch->spec->dir)
					   : NULL;

		if (rest && text_after(rest, "/" SANDBOX_TRUST "/"))
			add_allowed(&lists, entry->source);
	}
	add_rule(profile, "(allow file-read-data", &lists, ")\n");
}

static void add_network(struct seatbelt_profile *profile, const struct policy *policy,
			uint16_t proxy_port)
{
	if (policy->net == NET_HOST)
		buffer_append_string(&profile->text, host_network);
	else if (proxy_port)
		buffer_printf(&profile->text,
			      "(allow network-outbound (remote tcp \"localhost:%u\"))\n",
			      (unsigned)proxy_port);
	if (policy->net == NET_HOST || policy->allow_hosts.count > 0)
		buffer_append_string(&profile->text, certificate_checks);
}

static int list_paths(struct launch *launch, struct sbx_error *err)
{
	const struct policy *policy = launch->spec->policy;
	_cleanup_free_ char *home = NULL;

	int r = host_home(&home, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < ARRAY_SIZE(system_paths); i++)
		mount_list_add(&launch->mounts, MOUNT_READ, system_paths[i], system_paths[i]);
	for (size_t i = 0; i < policy->read_count; i++)
		mount_list_add(&launch->mounts, MOUNT_READ, policy->reads[i].source,
			       policy->reads[i].source);
	STRV_FOREACH(path, &policy->writes)
		mount_list_add(&launch->mounts, MOUNT_WRITE, path, path);

	/* With no masks here: the profile's deny rules enforce them. */
	_cleanup_free_ char *resolved = realpath(home, NULL);
	struct mount_planner planner = { launch->spec, &launch->mounts,
					 .home = resolved ? resolved : home };
	show_tools(&planner, &launch->env);
	strv_clear(&planner.masks);
	return 0;
}

static int fill_mounts(struct launch *launch, struct sbx_error *err)
{
	const struct policy *policy = launch->spec->policy;

	int r = plan_shared_root(launch, err);
	if (r < 0)
		return r;

	if (policy->publish_count > 0 || policy->forward_count > 0 || policy->nested)
		return error_set(
			err, -ENOTSUP,
			"--publish, --forward and --nested need namespaces, which macOS lacks; "
			"for ports, use --net host");

	if (policy->gpu)
		return error_set(err, -ENOTSUP, "--gpu works only on Linux; leave it out");

	strv_add(&launch->notes, "There is no private loopback: without --net host the command can "
				 "neither listen nor connect, except to the proxy.");
	if (policy->net != NET_HOST && policy->allow_hosts.count > 0)
		strv_add(&launch->notes, "The system's trustd checks certificates for the command, "
					 "and may fetch from any host that one names.");
	return list_paths(launch, err);
}

static int fill_runner(struct launch *launch, struct sbx_error *err)
{
	struct seatbelt_profile profile = { .argv = &launch->runner };
	_cleanup_strv_ struct strv own = { 0 };
	_cleanup_free_ char *init = NULL;

	int r = plan_find_init(launch, &init, err);
	if (r < 0)
		return r;

	add_allowed(&own, launch->mount_point);
	add_allowed(&own, launch->spec->home_dir);
	strv_add_owned(&own, path_join(launch->spec->dir, SANDBOX_TMP));
	mount_list_add(&launch->mounts, MOUNT_READ, init, init);

	strv_add(&launch->runner, SANDBOX_EXEC);
	buffer_append_string(&profile.text, preamble);
	add_network(&profile, launch->spec->policy, launch->proxy_port);
	add_allow_rules(&profile, &launch->mounts, &own);
	r = add_deny_rules(&profile, launch->spec, &own, err);
	add_trust_rule(&profile, launch);

	launch->profile = buffer_take(&profile.text);
	if (r < 0 || !launch->profile)
		return r < 0 ? r : error_oom(err);

	strv_add_all(&launch->runner, "-p", launch->profile, "--", init);
	return 0;
}

const struct provider provider_seatbelt = { fill_mounts, fill_runner };
