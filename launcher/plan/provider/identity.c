/*
 * Making the caller's user, group and localhost resolve inside, without a directory service, and
 * letting a login shell keep its PATH.
 */
#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/plan/provider/network.h"
#include "launcher/policy/boundary.h"

enum {
	LARGEST_TABLE = 16 << 20,
};

/* Whether a line of the passwd or group @table has @id as its third field. */
static bool lists_id(const char *table, unsigned id)
{
	for (const char *line = table; line; line = strchr(line + 1, '\n')) {
		const char *field = line + 1;
		char *end;

		for (int skipped = 0; *line && skipped < 2; skipped++) {
			field += strcspn(field, ":\n");
			field += *field == ':';
		}
		if (!*line)
			break;
		if (strtoul(field, &end, 10) == id && end > field && *end == ':')
			return true;
	}
	return false;
}

static bool lists_localhost(const char *table, unsigned unused)
{
	(void)unused;
	return strstr(table, "localhost") != NULL;
}

/* Takes @text. */
static void show_text(struct mount_planner *planner, const char *path, char *text)
{
	_cleanup_free_ char *resolved = resolve_and_show_links(planner, path);

	if (!text)
		planner->mounts->failed = true;
	else if (resolved)
		mount_list_add(planner->mounts, MOUNT_TEXT, text, resolved);
	free(text);
}

/* Takes @line. */
static void ensure_line(struct mount_planner *planner, const char *path,
			bool (*lists)(const char *, unsigned), unsigned id, char *line)
{
	_cleanup_buffer_ struct buffer table = { 0 };
	_cleanup_free_ char *owned = line;

	if (read_file_at(AT_FDCWD, path, LARGEST_TABLE, &table) >= 0 && !lists(table.data, id))
		show_text(planner, path, owned ? text_format("%s%s", owned, table.data) : NULL);
}

/* E2B's clients run all in a login shell, and Debian's profile would drop the toolchains. */
static void keep_path_at_login(struct mount_planner *planner)
{
	static const char path[] = "/etc/profile";
	_cleanup_buffer_ struct buffer script = { 0 };

	if (read_file_at(AT_FDCWD, path, LARGEST_TABLE, &script) >= 0 && script.size > 0)
		show_text(planner, path,
			  text_format("sbx_path=$PATH\n%s\nPATH=$sbx_path\nunset sbx_path\n",
				      script.data));
}

void show_identity(struct mount_planner *planner, const char *user, const char *home)
{
	bool remapped = provider_remaps_root(planner->spec->policy);
	unsigned uid = remapped ? NESTED_ROOT_ID : geteuid();
	unsigned gid = remapped ? NESTED_ROOT_ID : getegid();

	if (strpbrk(user, ":\n"))
		user = "sandbox";
	if (strpbrk(home, ":\n"))
		home = "/";

	ensure_line(planner, "/etc/passwd", lists_id, uid,
		    text_format("%s:x:%u:%u::%s:/bin/sh\n", user, uid, gid, home));
	ensure_line(planner, "/etc/group", lists_id, gid, text_format("%s:x:%u:\n", user, gid));
	if (!sandbox_has_own_network(planner->spec->policy))
		ensure_line(planner, "/etc/hosts", lists_localhost, 0,
			    strdup("127.0.0.1 localhost\n::1 localhost\n"));
	if (planner->spec->policy->served)
		keep_path_at_login(planner);
}
