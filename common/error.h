/*
 * Errors that gather context on the way up. Each macro yields the negative code, so that a failure
 * is one statement. @err may be NULL. Control characters in a message are escaped, so a name from
 * untrusted input can go in as it is.
 */
#pragma once

#include "common/cleanup.h"
#include "sbx.h"

#define _cleanup_error_ _cleanup_(sbx_error_clear)

enum error_style {
	ERROR_PLAIN,
	ERROR_WITH_ERRNO,
	ERROR_AS_PREFIX,
};

_printf_(4, 5) void error_format(struct sbx_error *err, int code, enum error_style style,
				 const char *format, ...);

/* A macro, so that the analyzer sees that a failure is never 0. */
#define ERROR_RETURN(err, code, ...)                                                               \
	({                                                                                         \
		int error_code_ = (code);                                                          \
		if (error_code_ >= 0)                                                              \
			error_code_ = -EIO;                                                        \
		error_format(err, error_code_, __VA_ARGS__);                                       \
		error_code_;                                                                       \
	})

/* "MESSAGE" */
#define error_set(err, code, ...) ERROR_RETURN(err, code, ERROR_PLAIN, __VA_ARGS__)
/* "MESSAGE: text of the code", with the cure where the code has only one (a full disk) */
#define error_errno(err, code, ...) ERROR_RETURN(err, code, ERROR_WITH_ERRNO, __VA_ARGS__)
/* "MESSAGE: the message that @err already holds" */
#define error_prefix(err, code, ...) ERROR_RETURN(err, code, ERROR_AS_PREFIX, __VA_ARGS__)
#define error_oom(err) error_set(err, -ENOMEM, "out of memory")

/* For a public function: -EINVAL if @flags holds one that is not among the @known. */
int flags_check(unsigned flags, unsigned known, struct sbx_error *err);

/* -errno after a failed call. Never 0. */
static inline int negative_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Where code below the front ends sends warnings and progress. A zeroed one drops them. */
struct reporter {
	sbx_notice_fn *notice;
	void *notice_data;
	sbx_progress_fn *progress;
	void *progress_data;
};

/* @reporter may be NULL. The line is escaped as an error message is. */
_printf_(2, 3) void report_notice(const struct reporter *reporter, const char *format, ...);
void report_progress(const struct reporter *reporter, const char *activity, uint64_t done,
		     uint64_t total);
