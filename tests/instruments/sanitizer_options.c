/*
 * Sends every report to a file in one directory. The options are compiled in, since helpers start
 * with a cleared environment. The tests' hosts of libsbx are built with this file too.
 */
#include <dlfcn.h>
#include <stddef.h>

#include "instruments.h"

#define EXPORTED __attribute__((visibility("default"), no_sanitize("address", "thread")))
#define COMMON "abort_on_error=1:print_cmdline=1:log_path=" INSTRUMENT_OUTPUT "/report"

const char *__asan_default_options(void), *__ubsan_default_options(void),
	*__tsan_default_options(void), *__tsan_default_suppressions(void);

/* The fault shim is loaded before ASan. */
EXPORTED const char *__asan_default_options(void)
{
	return COMMON ":handle_abort=1:handle_sigill=1:detect_stack_use_after_return=1"
		      ":verify_asan_link_order=0";
}

EXPORTED const char *__ubsan_default_options(void)
{
	return COMMON ":print_stacktrace=1";
}

EXPORTED const char *__tsan_default_options(void)
{
	return COMMON ":handle_abort=1:second_deadlock_stack=1:atexit_sleep_ms=0";
}

/* It runs alone in a forked child, where TSan still counts the threads of the parent. */
EXPORTED const char *__tsan_default_suppressions(void)
{
	return "race:watch_lingering\n";
}

/* gcc's UBSan gives its log_path to ASan's function of this name, and goes on writing to stderr. */
void redirect_ubsan(void);
__attribute__((constructor)) void redirect_ubsan(void)
{
#ifdef __SANITIZE_ADDRESS__
	void *library = dlopen("libubsan.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void (*set_path)(const char *) =
		library ? dlsym(library, "__sanitizer_set_report_path") : NULL;

	if (set_path)
		set_path(INSTRUMENT_OUTPUT "/undefined");
#endif
}
