/* Releasing what the library gives: its handles at the end of a scope, and its reports. */
#pragma once

#include "common/json.h"

DEFINE_CLEANUP(struct sbx_options *, sbx_options_free)
DEFINE_CLEANUP(struct sbx_sandbox *, sbx_sandbox_close)
DEFINE_CLEANUP(struct sbx_command *, sbx_command_free)
DEFINE_CLEANUP(struct sbx_child *, sbx_child_free)
DEFINE_CLEANUP(struct sbx_result *, sbx_result_free)
DEFINE_CLEANUP(struct sbx_changes *, sbx_changes_free)
DEFINE_CLEANUP(struct sbx_review *, sbx_review_free)

/* Takes @report, a JSON text, and parses it. NULL without memory. */
static inline json_t *json_from_report(char *report)
{
	json_t *json = json_loads(report, JSON_ALLOW_NUL, NULL);

	free(report);
	return json;
}
