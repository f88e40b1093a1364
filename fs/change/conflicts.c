#include "fs/change/conflicts.h"

enum {
	NAMED_IN_ERROR = 10,
};

void conflicts_add(struct conflicts *conflicts, const char *path, const char *reason)
{
	report_notice(conflicts->reporter, "conflict in '%s': %s", path, reason);
	if (conflicts->count < NAMED_IN_ERROR)
		buffer_printf(&conflicts->names, "%s'%s'", conflicts->count > 0 ? ", " : "", path);
	conflicts->count++;
}

int conflicts_to_error(const struct conflicts *conflicts, const char *cure, struct sbx_error *err)
{
	if (conflicts->count == 0)
		return 0;
	if (conflicts->names.failed)
		return error_oom(err);
	if (conflicts->count <= NAMED_IN_ERROR)
		return error_set(err, -EEXIST, "nothing was written, for a conflict in %s: %s",
				 conflicts->names.data, cure);
	return error_set(err, -EEXIST, "nothing was written, for conflicts in %s and %zu more: %s",
			 conflicts->names.data, conflicts->count - NAMED_IN_ERROR, cure);
}

void conflicts_clear(struct conflicts *conflicts)
{
	buffer_clear(&conflicts->names);
}
