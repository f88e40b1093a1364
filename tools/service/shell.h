/* The config's shell section: what stands between a request and the command that it asks for. */
#pragma once

#include <stdint.h>

#include "tools/service/denylist.h"
#include "tools/service/fields.h"

/* Read-only once loaded, so threads share it. */
struct shell {
	struct strv allowlist; /* empty: any program */
	struct denylist *denylist;
	uint64_t default_timeout_ms;
	uint64_t max_timeout_ms;
	uint64_t max_bg_timeout_ms;
	uint64_t max_output_bytes;
	struct strv inherited; /* the names of our variables that commands get */
	char *working_dir;     /* or NULL */
	unsigned max_concurrent_jobs;
	uint64_t job_retention_ms;
};

/* Fills the zeroed @out from the section as sbx_options_resolve() reports it. */
int shell_load(const json_t *section, struct shell *out, struct sbx_error *err);
void shell_clear(struct shell *shell);

enum shell_mode {
	SHELL_FOREGROUND,
	SHELL_BACKGROUND,
};

/* The fields of a request to run something. */
extern const struct field shell_request_fields[];

/* The timeout that a request gets when it asks for @asked_ms. Never 0. */
uint64_t shell_timeout_ms(const struct shell *shell, enum shell_mode mode, uint64_t asked_ms);

/* Refuses variables, the keys of @env, that would let a request get round the allowlist. */
int shell_check_env(const struct shell *shell, json_t *env, struct sbx_error *err);

/*
 * All that can be checked without a sandbox: the fields, the variables and the denylist. Appends
 * the command's words to @argv. A refusal is -EPERM.
 */
int shell_check_request(const struct shell *shell, json_t *request, struct strv *argv,
			struct sbx_error *err);

/*
 * Checks @request, holds it to the allowlist, and makes the command to run in @sandbox. Appends
 * the words that will run to the empty @argv.
 */
int shell_make_command(const struct shell *shell, struct sbx_sandbox *sandbox, json_t *request,
		       enum shell_mode mode, struct strv *argv, struct sbx_command **ret,
		       struct sbx_error *err);
