/* Checking the names in a path against the listings of their directories. */
#include "fs/layer/exact_names.h"

#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/platform.h"

/* Returns whether there was a letter. */
static bool flip_case(char *name)
{
	bool flipped = false;

	for (; *name; name++)
		if ((*name >= 'a' && *name <= 'z') || (*name >= 'A' && *name <= 'Z')) {
			*name ^= 'a' ^ 'A';
			flipped = true;
		}
	return flipped;
}

static bool is_ascii(const char *name)
{
	while (*name && !(*name & 0x80))
		name++;
	return !*name;
}

enum name_probe name_probe_case(int dir_fd, const char *name)
{
	_cleanup_free_ char *other = strdup(name);
	struct stat status;

	if (!other || !flip_case(other))
		return other && is_ascii(name) ? NAME_HAS_NO_CASE : NAME_MAY_FOLD;
	return fstatat(dir_fd, other, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT
		       ? NAME_OTHER_CASE_MISSING
		       : NAME_MAY_FOLD;
}

bool directory_may_ignore_case(int dir_fd)
{
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;
	struct stat status;

	if (open_listing_at(dir_fd, ".", &listing) < 0)
		return true;

	while (listing_next(listing, &entry) > 0) {
		_cleanup_free_ char *name = strdup(entry->d_name);

		if (name && flip_case(name))
			return fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
			       errno != ENOENT;
	}
	return true;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
	       time_compare(a->st_mtim, b->st_mtim) == 0;
}

static int check_name(struct listed_names *listed, int dir_fd, const char *name)
{
	struct stat status;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || fstat(dir_fd, &status) < 0)
		return negative_errno();
	if (is_unchanged(&status, &listed->directory) && strv_sorted_contains(&listed->names, name))
		return 0;

	strv_clear(&listed->names);
	listed->directory = (struct stat){ 0 };
	int r = list_names_at(dir_fd, ".", &listed->names);
	if (r < 0)
		return r;

	strv_sort(&listed->names);
	listed->directory = status;
	return strv_sorted_contains(&listed->names, name) ? 0 : -ENOENT;
}

int exact_names_check(struct name_cache *name_cache, int root_fd, const char *path)
{
	_cleanup_strv_ struct strv names = { 0 };
	_cleanup_close_ int fd = -1;

	int r = strv_split(&names, path, '/');
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		int dir_fd = i == 0 ? root_fd : fd;

		r = check_name(&name_cache->depths[i % ARRAY_SIZE(name_cache->depths)], dir_fd,
			       names.items[i]);
		if (r == 0 && i + 1 < names.count) {
			int next = open_directory_at(dir_fd, names.items[i]);

			closep(&fd);
			fd = next;
			r = next < 0 ? next : 0;
		}
	}
	return r;
}

void exact_names_clear(struct name_cache *name_cache)
{
	for (size_t i = 0; i < ARRAY_SIZE(name_cache->depths); i++)
		strv_clear(&name_cache->depths[i].names);
	*name_cache = (struct name_cache){ 0 };
}
