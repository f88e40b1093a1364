/* The operations that are MCP tools: describing them, and turning their results into text. */
#pragma once

#include "tools/operations/operation.h"

/* The array that tools/list gives. NULL without memory. */
json_t *tools_describe(const struct shell *shell);

/*
 * Runs @tool in the served sandbox, and gives the result of tools/call. A refusal or bad arguments
 * are a result too, so that the model gets to read why. NULL without memory.
 */
json_t *tool_run(const struct operation *tool, struct service *service, json_t *arguments,
		 struct cancellation *cancellation);
