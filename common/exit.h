/* How a helper program ends, and what a build that measures coverage needs for that. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef SBX_COVERAGE_DIR
void __gcov_dump(void);
#define save_coverage() __gcov_dump()
#else
#define SBX_COVERAGE_DIR NULL
#define save_coverage() ((void)0)
#endif

/* Where a confined program must still be able to write its counts. NULL in any other build. */
static inline const char *coverage_directory(void)
{
	return SBX_COVERAGE_DIR;
}

/* Ends the process while other threads may still run: no exit handler is safe to call. */
_Noreturn static inline void exit_at_once(int status)
{
	save_coverage();
	_exit(status);
}
