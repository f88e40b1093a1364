#include "fs/change/bytecode.h"

#include <string.h>

#include "common/path.h"
#include "common/text.h"

/* "d/m.py" is cached as "d/__pycache__/m.TAG.pyc". Both m and TAG can hold dots: try each. */
int bytecode_has_source(const char *path, bytecode_source_fn *accepts, const void *data)
{
	const size_t cache_size = strlen(BYTECODE_DIRECTORY "/");
	const char *name = path_basename(path);
	size_t directory_size = (size_t)(name - path);

	if (!text_ends_with(name, ".pyc"))
		return 0;
	if (directory_size >= cache_size && text_after(name - cache_size, BYTECODE_DIRECTORY "/") &&
	    (directory_size == cache_size || path[directory_size - cache_size - 1] == '/'))
		directory_size -= cache_size;

	for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
		_cleanup_free_ char *source = text_format("%.*s%.*s.py", (int)directory_size, path,
							  (int)(dot - name), name);
		if (!source)
			return -ENOMEM;
		if (accepts(data, source))
			return 1;
	}
	return 0;
}
