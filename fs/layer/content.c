/* The upper layer's content files: the bytes of one file each, named by a number. */
#include <inttypes.h>
#include <stdio.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/layer/upper.h"

struct content_name content_name(uint64_t content)
{
	struct content_name name;

	snprintf(name.text, sizeof(name.text), "%" PRIx64, content);
	return name;
}

int content_open(const struct upper *upper, uint64_t content, int flags)
{
	int fd = openat(upper->dir_fd, content_name(content).text, flags | O_NOFOLLOW | O_CLOEXEC,
			0600);

	return fd < 0 ? negative_errno() : fd;
}

int content_open_blob(const struct upper *upper, uint64_t content, int flags, struct blob *ret,
		      struct stat *ret_status)
{
	if (content)
		return blob_open(upper->dir_fd, content_name(content).text, flags, ret, ret_status);
	*ret = (struct blob)BLOB_INIT;
	return 0;
}

int content_create(struct upper *upper, uint64_t *ret_content)
{
	if (!upper->writable)
		return -EROFS;
	if (upper->dir_fd < 0)
		upper->dir_fd = ensure_directory_at(upper->parent_fd, upper->name, 0700);
	if (upper->dir_fd < 0)
		return upper->dir_fd;

	uint64_t content = upper->index.counters.next_content++;
	int fd = content_open(upper, content, O_RDWR | O_CREAT | O_EXCL);
	if (fd >= 0)
		*ret_content = content;
	return fd;
}

int content_share(struct upper *upper, uint64_t content, uint64_t *ret_content)
{
	uint64_t second = upper->index.counters.next_content++;

	if (!upper->writable)
		return -EROFS;
	if (linkat(upper->dir_fd, content_name(content).text, upper->dir_fd,
		   content_name(second).text, 0) < 0)
		return negative_errno();
	*ret_content = second;
	return 0;
}

void content_remove(const struct upper *upper, uint64_t content)
{
	if (content && upper->writable)
		unlinkat(upper->dir_fd, content_name(content).text, 0);
}

int content_list(const struct upper *upper, bool with_history, struct numbers *out)
{
	TABLE_FOREACH(struct content_use, use, &upper->index.steps.contents)
		if ((use->live || with_history) && numbers_add(out, use->content) < 0)
			return -ENOMEM;
	return 0;
}

int content_remove_unused(struct upper *upper)
{
	_cleanup_(numbers_clear) struct numbers used = { 0 };
	_cleanup_closedir_ DIR *listing = NULL;
	struct dirent *entry;

	int r = content_list(upper, true, &used);
	if (r == 0)
		r = open_listing_at(upper->dir_fd, ".", &listing);
	if (r < 0)
		return r;

	numbers_sort(&used);
	while ((r = listing_next(listing, &entry)) > 0) {
		uint64_t content = strtoull(entry->d_name, NULL, 16);

		if (streq(entry->d_name, content_name(content).text) &&
		    !numbers_contain(&used, content))
			content_remove(upper, content);
	}
	return r;
}
