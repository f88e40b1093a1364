/* The library's JSON reports: passed on for --json, and otherwise laid out for a person. */
#pragma once

#include "common/json.h"
#include "tools/sbxctl/invocation.h"

/* Returns 0 or -ENOMEM. */
typedef int report_fn(struct invocation *call, json_t *report);

/* Prints @json as it is for --json, and otherwise through @for_a_person. */
int report_print(struct invocation *call, const char *json, report_fn *for_a_person,
		 struct sbx_error *err);
/* Prints a report of our own making. NULL is a failed allocation. */
int report_value(struct invocation *call, const json_t *report, struct sbx_error *err);

/* Prints @id alone on a line, or as the field @key for --json. */
int report_id(struct invocation *call, const char *key, const char *id, struct sbx_error *err);
/* The same for a new sandbox. If printing fails, a sandbox without a name is removed. */
int report_new_sandbox(struct invocation *call, struct sbx_sandbox *sandbox, struct sbx_error *err);

int report_parse(const char *json, json_t **ret, struct sbx_error *err);
/* "" if @object has no such string. */
const char *report_string(const json_t *object, const char *key);
/* 0 if @object has no such number. */
json_int_t report_integer(const json_t *object, const char *key);

struct time_text {
	char text[48];
};

/* In the local zone: "2025-03-01 14:05:09 CET". */
struct time_text format_time(json_int_t epoch_ms);
