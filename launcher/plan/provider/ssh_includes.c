/*
 * ssh refuses an included file unless root or the user owns it, and inside a sandbox root's files
 * belong to nobody. So each is covered with a copy, which is the user's own.
 */
#include <string.h>
#include <strings.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "launcher/plan/provider/machine.h"

#define SSH_DIRECTORY "/etc/ssh"
#define SEPARATORS " \t\r=\""

enum {
	LARGEST_CONFIG = 1 << 20,
	MAX_INCLUDED_FILES = 256,
};

/* Adds to @files what the Include lines of @text name. It cuts @text up. */
static void list_includes(struct mount_planner *planner, char *text, struct strv *files)
{
	for (char *line, *rest; (line = strsep(&text, "\n"));) {
		const char *word = strtok_r(line, SEPARATORS, &rest);

		if (!word || strcasecmp(word, "Include") != 0)
			continue;
		while ((word = strtok_r(NULL, SEPARATORS, &rest)) && word[0] != '#') {
			_cleanup_free_ char *pattern =
				path_join(word[0] == '/' ? "" : SSH_DIRECTORY, word);

			if (pattern)
				list_matches(planner, pattern, files);
			else
				planner->mounts->failed = true;
		}
	}
}

/* Whether ssh takes it outside, and anyone may read it. */
static bool is_public_and_roots(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == 0 &&
	       (status.st_mode & (S_IROTH | S_IWGRP | S_IWOTH)) == S_IROTH;
}

static void cover_with_copy(struct mount_planner *planner, const char *path, struct strv *files)
{
	_cleanup_free_ char *file = resolve_and_show_links(planner, path);
	_cleanup_buffer_ struct buffer text = { 0 };

	if (!file || sandbox_could_write(planner, file) || !is_public_and_roots(file) ||
	    read_file_at(AT_FDCWD, file, LARGEST_CONFIG, &text) < 0)
		return;
	mount_list_add(planner->mounts, MOUNT_TEXT, text.data ?: "", file);
	list_includes(planner, text.data, files);
}

void show_ssh_includes(struct mount_planner *planner)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_strv_ struct strv files = { 0 };

	if (read_file_at(AT_FDCWD, SSH_DIRECTORY "/ssh_config", LARGEST_CONFIG, &text) == -ENOENT)
		read_file_at(AT_FDCWD, "/usr" SSH_DIRECTORY "/ssh_config", LARGEST_CONFIG, &text);
	list_includes(planner, text.data, &files);

	/* The list grows as it is read. */
	for (size_t i = 0; i < files.count && i < MAX_INCLUDED_FILES; i++)
		cover_with_copy(planner, files.items[i], &files);
}
