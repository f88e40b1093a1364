/*
 * Running sbx-files in the call's sandbox. Any command there can meddle with it, so what it says is
 * as untrusted as a command's output.
 */
#pragma once

#include "tools/e2b/call.h"

/* Makes the command for @argv, with empty input and its output captured. */
int helper_command(const struct e2b_call *call, const char *const *argv, struct sbx_command **ret,
		   struct sbx_error *err);
/* Starts that command. @piped is a pipe if it is stdin or stdout; SBX_STDERR asks for none. */
int helper_start(struct e2b_call *call, const char *const *argv, enum sbx_stream piped,
		 struct sbx_child **ret, struct sbx_error *err);
/* Waits for its end, and fails as it did. @ret may be NULL. */
int helper_finish(struct e2b_call *call, struct sbx_child *child, struct sbx_result **ret,
		  struct sbx_error *err);

/* Parses the line at *@at, and moves past it. Returns 0 if no whole line is left before @end. */
int helper_next_line(const char **at, const char *end, json_t **ret, struct sbx_error *err);
/* Appends each line of the @result to the reply, with commas between them. */
int helper_append_lines(struct e2b_call *call, const struct sbx_result *result,
			struct sbx_error *err);
