/* Formatting errors, notices and progress. */
#include "common/error.h"

#include <stdarg.h>
#include <string.h>

#include "common/platform.h"
#include "common/text.h"

const char *sbx_error_message(const struct sbx_error *err)
{
	if (err->message)
		return err->message;
	return err->code < 0 ? errno_text(-err->code) : "no error";
}

void sbx_error_clear(struct sbx_error *err)
{
	if (!err)
		return;
	free(err->message);
	*err = (struct sbx_error)SBX_ERROR_INIT;
}

static const char *cure_for(int code)
{
	switch (code) {
	case -ENOSPC:
	case -EDQUOT:
		return "; free some space (`sbxctl sweep` may help) and try again";
	case -EMFILE:
		return "; raise the limit with `ulimit -n`";
	default:
		return "";
	}
}

static char *printable(const struct buffer *raw)
{
	_cleanup_buffer_ struct buffer line = { 0 };

	if (raw->failed)
		return NULL;
	text_append_printable(&line, raw->data, raw->size);
	return buffer_take(&line);
}

void error_format(struct sbx_error *err, int code, enum error_style style, const char *format, ...)
{
	_cleanup_buffer_ struct buffer raw = { 0 };
	va_list arguments;

	if (!err)
		return;

	va_start(arguments, format);
	buffer_vprintf(&raw, format, arguments);
	va_end(arguments);

	if (style == ERROR_AS_PREFIX && err->message)
		buffer_printf(&raw, ": %s", err->message);
	else if (style != ERROR_PLAIN)
		buffer_printf(&raw, ": %s%s", errno_text(-code), cure_for(code));

	free(err->message);
	err->message = printable(&raw);
	err->code = code;
}

int flags_check(unsigned flags, unsigned known, struct sbx_error *err)
{
	if (flags & ~known)
		return error_set(
			err, -EINVAL,
			"this call does not take the flags %#x; leave them out, or upgrade "
			"libsbx",
			flags & ~known);
	return 0;
}

void report_notice(const struct reporter *reporter, const char *format, ...)
{
	_cleanup_buffer_ struct buffer raw = { 0 };
	va_list arguments;

	if (!reporter || !reporter->notice)
		return;

	va_start(arguments, format);
	buffer_vprintf(&raw, format, arguments);
	va_end(arguments);

	_cleanup_free_ char *line = printable(&raw);
	reporter->notice(reporter->notice_data, line ? line : "a warning was lost: out of memory");
}

void report_progress(const struct reporter *reporter, const char *activity, uint64_t done,
		     uint64_t total)
{
	if (reporter && reporter->progress)
		reporter->progress(reporter->progress_data, activity, done, total);
}
