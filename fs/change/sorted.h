/* Searching an array that is sorted by the bytes of a path, each item's first member. */
#pragma once

#include <stddef.h>

struct sorted_paths {
	const void *items;
	size_t count;
	size_t item_size;
};

/* Of any struct with @items and @count. */
#define SORTED(list) ((struct sorted_paths){ (list)->items, (list)->count, sizeof(*(list)->items) })

/* For qsort(). */
int sorted_compare(const void *left, const void *right);

/* The item whose path is the first @size bytes of @path, or NULL. */
const void *sorted_find(struct sorted_paths list, const char *path, size_t size);

/* The items below a directory stand together, from @first up to but without @end. */
struct sorted_range {
	size_t first;
	size_t end;
};

struct sorted_range sorted_below(struct sorted_paths list, const char *directory);
