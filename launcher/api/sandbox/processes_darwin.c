#include "launcher/api/sandbox/processes.h"

/* Not known, which is not the same as none. */
json_t *processes_describe(const struct sbx_sandbox *sandbox)
{
	(void)sandbox;
	return json_null();
}
