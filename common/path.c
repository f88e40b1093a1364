/* Joining, splitting and comparing paths as text. */
#include "common/path.h"

#include "common/text.h"

enum {
	STRIDE = 64, /* bytes that are compared at a time */
};

char *path_join(const char *directory, const char *name)
{
	size_t size = strlen(directory), name_size = strlen(name);
	bool slash = size > 0 && name_size > 0 && directory[size - 1] != '/';

	char *path = malloc(size + slash + name_size + 1);
	if (!path)
		return NULL;

	char *end = stpcpy(path, directory);
	if (slash)
		*end++ = '/';
	memcpy(end, name, name_size + 1);
	return path;
}

int path_append(struct buffer *path, const char *name)
{
	if (path->size > 0)
		buffer_append(path, "/", 1);
	return buffer_append_string(path, name);
}

char *path_dirname(const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return strdup(".");
	return strndup(path, slash == path ? 1 : (size_t)(slash - path));
}

char *path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	return strndup(path, slash ? (size_t)(slash - path) : 0);
}

const char *path_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path_below(const char *path, const char *directory)
{
	if (!*directory)
		return path[0] == '/' ? NULL : path;

	/* A start tries paths against a thousand masks, and most differ at once. */
	if (path[0] != directory[0] || (directory[1] && path[1] != directory[1]))
		return NULL;

	const char *rest = text_after(path, directory);
	if (!rest || !*rest || streq(directory, "/"))
		return rest;
	return *rest == '/' ? rest + 1 : NULL;
}

size_t path_shared_parent(const char *path, const char *directory, size_t size)
{
	size_t shared = 0, limit = strnlen(path, size);

	while (limit - shared >= STRIDE && memcmp(path + shared, directory + shared, STRIDE) == 0)
		shared += STRIDE;
	while (shared < limit && path[shared] == directory[shared])
		shared++;
	while (shared > 0 && !(path[shared] == '/' && (shared == size || directory[shared] == '/')))
		shared--;
	return shared;
}

bool path_below_any(const char *path, const struct strv *directories)
{
	STRV_FOREACH(directory, directories)
		if (path_below(path, directory))
			return true;
	return false;
}

bool path_holds_any(const char *directory, const struct strv *paths)
{
	STRV_FOREACH(path, paths) {
		const char *below = path_below(path, directory);

		if (below && *below)
			return true;
	}
	return false;
}

bool path_overlaps(const char *a, const char *b)
{
	return path_below(a, b) || path_below(b, a);
}

int path_normalize(const char *path, char **ret)
{
	_cleanup_free_ char *result = strdup(path);
	size_t root = path[0] == '/', end = root;

	if (!result)
		return -ENOMEM;

	for (size_t size; *path; path += size + (path[size] == '/')) {
		size = strcspn(path, "/");

		if (size == 2 && path[0] == '.' && path[1] == '.') {
			if (end == 0)
				return -EXDEV;
			while (end > root && result[--end] != '/')
				continue;
		} else if (size > 1 || (size == 1 && path[0] != '.')) {
			if (end > root)
				result[end++] = '/';
			memcpy(result + end, path, size);
			end += size;
		}
	}
	result[end] = '\0';
	*ret = TAKE_PTR(result);
	return 0;
}
