/* Printing a list of changed paths. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* "M", a tab and the quoted path, without the end of the line. */
void changes_print_entry(struct output *out, const struct sbx_changes *changes, size_t index);

/* The whole list on stdout, as --json or -z asks, and on stderr what was left out of it. */
int changes_print(struct invocation *call, const struct sbx_changes *changes,
		  struct sbx_error *err);

/* "" for one, else "s". */
static inline const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}
