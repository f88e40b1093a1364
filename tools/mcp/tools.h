/* What an agent can do. There is no tool that writes to the base. */
#pragma once

#include "tools/service/run.h"
#include "tools/service/service.h"

struct tool_call;

struct tool {
	const char *name;
	const char *title;
	const char *description;
	const struct field *fields;
	bool read_only;
	int (*run)(struct tool_call *call, struct sbx_error *err);
};

/* Ends with a zeroed row. */
extern const struct tool tools[];

/* The array that tools/list gives. NULL without memory. */
json_t *tools_describe(void);

/*
 * Runs @tool in the served sandbox, and gives the result of tools/call. A refusal or bad arguments
 * are a result too, so that the model gets to read why. NULL without memory.
 */
json_t *tool_run(const struct tool *tool, struct service *service, json_t *arguments,
		 struct cancellation *cancellation);
