#include "fs/change/bytecode.h"

#include "common/path.h"
#include "common/text.h"

/* "d/m.py" is cached as "d/__pycache__/m.TAG.pyc", and a tag can hold dots as a name can. */
static int source_is_selected(const struct pathspec *pathspec, const char *path,
			      size_t directory_size, const char *name)
{
	for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
		_cleanup_free_ char *source = text_format("%.*s%.*s.py", (int)directory_size, path,
							  (int)(dot - name), name);
		if (!source)
			return -ENOMEM;
		if (pathspec_match(pathspec, source))
			return 1;
	}
	return 0;
}

int bytecode_is_selected(const struct pathspec *pathspec, const char *path)
{
	const size_t cache_size = strlen(BYTECODE_DIRECTORY "/");
	const char *name = path_basename(path);
	size_t directory_size = (size_t)(name - path);

	/* It may be a symlink to where the bytecode really is. */
	if (streq(name, BYTECODE_DIRECTORY)) {
		_cleanup_free_ char *parent = path_parent(path);

		return parent ? pathspec_reaches_below(pathspec, parent) : -ENOMEM;
	}
	if (!text_ends_with(name, ".pyc"))
		return 0;
	if (pathspec_match(pathspec, path))
		return 1;

	if (directory_size >= cache_size && text_after(name - cache_size, BYTECODE_DIRECTORY "/") &&
	    (directory_size == cache_size || path[directory_size - cache_size - 1] == '/'))
		directory_size -= cache_size;
	return source_is_selected(pathspec, path, directory_size, name);
}
