/*
 * How names resolve in a network of the sandbox's own: by its /etc/hosts, and then by its resolver.
 * The host's files would lead to servers, daemons and addresses that cannot be reached from there.
 */
#include <strings.h>
#include <sys/utsname.h>

#include "common/endpoint.h"
#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/plan/provider/network.h"

#define HOSTS "/etc/hosts"
#define RESOLV "/etc/resolv.conf"
#define NSSWITCH "/etc/nsswitch.conf"
#define BLANKS " \t\r"

enum {
	LARGEST_FILE = 16 << 20,
};

void reserve_name_files(struct mount_planner *planner)
{
	if (planner->host_system && sandbox_has_own_network(planner->spec->policy))
		strv_add_all(&planner->reserved, HOSTS, RESOLV);
}

/* Unlike resolve_and_show_links(), it goes on where a link leads nowhere. */
static int show_link(void *data, const char *path, char **ret_target)
{
	struct mount_planner *planner = data;

	int r = read_link_at(AT_FDCWD, path, ret_target);
	if (r < 0)
		return r == -EINVAL || r == -ENOENT || r == -EACCES ? 0 : r;
	if (sandbox_could_write(planner, path))
		return -EPERM;
	if (!planner_shows(planner, path))
		mount_list_add(planner->mounts, MOUNT_SYMLINK, *ret_target, path);
	return 0;
}

/* Makes @path lead to @text, unless the policy puts a file of its own there. */
static void replace_file(struct mount_planner *planner, const char *path, const char *text)
{
	const struct policy *policy = planner->spec->policy;
	_cleanup_free_ char *dest = NULL;

	for (size_t i = 0; i < policy->read_count; i++)
		if (streq(policy->reads[i].dest, path))
			return;
	if (!planner->host_system) {
		mount_list_add(planner->mounts, MOUNT_TEXT, text, path);
		return;
	}

	int r = follow_symlinks(path, show_link, planner, &dest);
	planner->mounts->failed |= r == -ENOMEM;
	if (r < 0 || sandbox_could_write(planner, dest))
		return;

	/* A rebuilt directory has an entry for the host's file, which this one goes on top of. */
	if (!planner_shows(planner, dest) || access(dest, F_OK) == 0)
		mount_list_add(planner->mounts, MOUNT_TEXT, text, dest);
}

static char *next_word(char **rest)
{
	if (*rest)
		*rest += strspn(*rest, BLANKS);
	return *rest && **rest ? strsep(rest, BLANKS) : NULL;
}

/* An allowed name must be left to the resolver, even if the host has it on its loopback. */
static bool is_own_name(const struct policy *policy, const char *name)
{
	struct endpoint host;

	return endpoint_parse(name, &host, NULL) >= 0 &&
	       (name_is_localhost(host.host) ||
		!host_list_has_name(&policy->allow_hosts, host.host));
}

/* Copies what a @line of the host's /etc/hosts says of the loopback. */
static void add_loopback_names(const struct policy *policy, char *line, struct buffer *out)
{
	line[strcspn(line, "#")] = '\0';

	const char *address = next_word(&line);
	size_t start = out->size;

	if (!address || !(text_after(address, "127.") || streq(address, "::1")))
		return;
	for (const char *name; (name = next_word(&line));)
		if (is_own_name(policy, name))
			buffer_printf(out, "%s %s", out->size == start ? address : "", name);
	if (out->size > start)
		buffer_append_string(out, "\n");
}

static bool lists_name(const struct buffer *hosts, const char *name)
{
	size_t size = strlen(name);

	for (const char *at = hosts->data; at && (at = strchr(at, ' ')); at++)
		if (strncasecmp(at + 1, name, size) == 0 && strchr(" \n", at[1 + size]))
			return true;
	return false;
}

static void show_hosts(struct mount_planner *planner)
{
	const struct policy *policy = planner->spec->policy;
	_cleanup_buffer_ struct buffer theirs = { 0 }, ours = { 0 };
	struct utsname machine;

	if (read_file_at(AT_FDCWD, HOSTS, LARGEST_FILE, &theirs) >= 0)
		for (char *rest = theirs.data; rest;)
			add_loopback_names(policy, strsep(&rest, "\n"), &ours);
	if (!lists_name(&ours, "localhost"))
		buffer_append_string(&ours, "127.0.0.1 localhost\n::1 localhost\n");
	if (uname(&machine) == 0 && is_own_name(policy, machine.nodename) &&
	    !lists_name(&ours, machine.nodename))
		buffer_printf(&ours, "127.0.1.1 %s\n", machine.nodename);

	planner->mounts->failed |= theirs.failed || ours.failed;
	if (!ours.failed)
		replace_file(planner, HOSTS, ours.data);
}

static bool is_files_then_dns(char *sources)
{
	const char *first = next_word(&sources), *second = next_word(&sources);

	return second && streq(first, "files") && streq(second, "dns") && !next_word(&sources);
}

static void show_nsswitch(struct mount_planner *planner)
{
	_cleanup_buffer_ struct buffer theirs = { 0 }, ours = { 0 };
	bool fits = false;

	if (read_file_at(AT_FDCWD, NSSWITCH, LARGEST_FILE, &theirs) < 0)
		return;
	for (char *rest = theirs.data; rest;) {
		char *line = strsep(&rest, "\n"), *key = line + strspn(line, BLANKS);

		if (text_after(key, "hosts:"))
			fits = is_files_then_dns(key + strlen("hosts:"));
		else
			buffer_printf(&ours, "%s\n", line);
	}
	if (buffer_append_string(&ours, "hosts: files dns\n") < 0)
		planner->mounts->failed = true;
	else if (!fits)
		replace_file(planner, NSSWITCH, ours.data);
}

void show_name_files(struct mount_planner *planner)
{
	if (!sandbox_has_own_network(planner->spec->policy))
		return;
	/* Without the second line, a C library also asks for each name below the machine's domain.
	 */
	replace_file(planner, RESOLV, "nameserver " KEEPER_RESOLVER "\nsearch .\n");
	if (!planner->host_system)
		return;
	show_hosts(planner);
	show_nsswitch(planner);
}
