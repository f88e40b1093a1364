/* What the operations on commands and those on jobs share. */
#pragma once

#include "tools/operations/operation.h"

/* Returns the failure of a start. The sandbox was found, so -ENOENT means a bad "cwd" argument. */
int start_failure(int code, struct sbx_error *err);
/* Tells a model how to get the output that the limit has cut. */
void note_cut_output(struct call *call);

/* clang-format off */
#define SHELL_COMMAND SCHEMA("ShellCommand", SHELL_REQUEST_FIELDS, OPTIONAL("sandbox", TEXT, \
	.help = "An id, a unique prefix of one, or a name. Default: the server's own."))
#define ENDING_FIELDS \
	NULLABLE("exit_code", NUMBER, .help = "Null after a signal or a timeout."), \
	NULLABLE("signal", NUMBER), REQUIRED("timed_out", SWITCH)
#define OUTPUT_FIELDS \
	REQUIRED("stdout", DATA), REQUIRED("stderr", DATA), \
	REQUIRED("stdout_truncated", SWITCH), REQUIRED("stderr_truncated", SWITCH)
/* clang-format on */
