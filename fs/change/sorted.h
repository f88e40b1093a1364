/* Searching an array that is sorted by the bytes of a path, each item's first member. */
#pragma once

#include <stdbool.h>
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

/* The item whose path is @path, or the first @size bytes of @path. NULL if there is none. */
const void *sorted_find(struct sorted_paths list, const char *path);
const void *sorted_find_prefix(struct sorted_paths list, const char *path, size_t size);

/* The items below a directory are adjacent: from @first up to, but not including, @end. */
struct sorted_range {
	size_t first;
	size_t end;
};

struct sorted_range sorted_below(struct sorted_paths list, const char *directory);
bool sorted_any_below(struct sorted_paths list, const char *directory);
