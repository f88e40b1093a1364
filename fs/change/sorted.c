#include "fs/change/sorted.h"

#include <string.h>

int sorted_compare(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *const *item_at(struct sorted_paths list, size_t index)
{
	return (const void *)((const char *)list.items + index * list.item_size);
}

/* The first index whose path does not sort before @size bytes of @path followed by @next. */
static size_t lower_bound(struct sorted_paths list, const char *path, size_t size,
			  unsigned char next)
{
	size_t low = 0, high = list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const char *other = *item_at(list, middle);
		int order = strncmp(other, path, size);

		if (order < 0 || (order == 0 && (unsigned char)other[size] < next))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const void *sorted_find_prefix(struct sorted_paths list, const char *path, size_t size)
{
	size_t index = lower_bound(list, path, size, '\0');
	if (index == list.count)
		return NULL;

	const char *const *item = item_at(list, index);
	return strncmp(*item, path, size) == 0 && (*item)[size] == '\0' ? item : NULL;
}

const void *sorted_find(struct sorted_paths list, const char *path)
{
	return sorted_find_prefix(list, path, strlen(path));
}

struct sorted_range sorted_below(struct sorted_paths list, const char *directory)
{
	size_t size = strlen(directory);

	if (size == 0)
		return (struct sorted_range){ 0, list.count };
	return (struct sorted_range){ lower_bound(list, directory, size, '/'),
				      lower_bound(list, directory, size, '/' + 1) };
}

bool sorted_any_below(struct sorted_paths list, const char *directory)
{
	struct sorted_range below = sorted_below(list, directory);

	return below.first < below.end;
}
