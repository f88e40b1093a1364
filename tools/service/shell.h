/* The config's shell section: the rules for the commands that clients ask for. */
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
	bool for_model;
};

/* Fills the zeroed @out from the section as sbx_options_resolve() reports it. */
int shell_load(const json_t *section, struct shell *out, struct sbx_error *err);
/* Gives a model its own defaults, for the keys that the section as written, @given, lacks. */
void shell_suit_model(struct shell *shell, const json_t *given);
void shell_clear(struct shell *shell);

enum shell_mode {
	SHELL_FOREGROUND,
	SHELL_BACKGROUND,
};

/* The fields of a request to run something. Each @request below was checked against them. */
/* clang-format off */
#define SHELL_REQUEST_FIELDS \
	REQUIRED("command", TEXT, .is_long = true, .keywords = "{\"minLength\": 1}", \
		 .help = "The program. Without args, a line that is split into words by quotes " \
			 "and backslashes; no shell runs it, so it has no pipes, redirections, globs or " \
			 "variables."), \
	OPTIONAL("args", TEXT_LIST, .is_long = true, \
		 .help = "The arguments, each passed as it is."), \
	SHELL_SETTING_FIELDS
#define SHELL_SETTING_FIELDS \
	OPTIONAL("timeout_ms", NUMBER, \
		 .help = "0 is the default. The shell section of the server's config caps it."), \
	OPTIONAL("cwd", TEXT, .help = "A directory of the workspace to start in."), \
	OPTIONAL("env", TEXT_MAP, .help = "Variables for this command alone."), \
	OPTIONAL("stdin", DATA, .help = "The command's input.")
/* clang-format on */

/* Checks a shell's line by itself, since "sh -c" before it would defeat an anchored pattern. */
int shell_check_line(const struct shell *shell, const char *line, struct sbx_error *err);
/* Whether the allowlist lets a request start a shell. */
bool shell_runs_lines(const struct shell *shell);
/* Makes a request that has a shell run the "command" of @request. -EPERM if none may. */
int shell_wrap_line(const struct shell *shell, struct sbx_sandbox *sandbox, json_t *request,
		    json_t **ret, struct sbx_error *err);

/* The timeout that a request gets when it asks for @asked_ms. Never 0. */
uint64_t shell_timeout_ms(const struct shell *shell, enum shell_mode mode, uint64_t asked_ms);

/* Refuses variables, the keys of @env, that would let a request get round the allowlist. */
int shell_check_env(const struct shell *shell, json_t *env, struct sbx_error *err);

/*
 * All that can be checked without a sandbox: the words, the variables and the denylist. Appends
 * the command's words to @argv. A refusal is -EPERM.
 */
int shell_check_request(const struct shell *shell, json_t *request, struct strv *argv,
			struct sbx_error *err);

/*
 * Makes those checks and that of the allowlist, and makes the command to run in @sandbox. Appends
 * the words that will run to the empty @argv.
 */
int shell_make_command(const struct shell *shell, struct sbx_sandbox *sandbox, json_t *request,
		       enum shell_mode mode, struct strv *argv, struct sbx_command **ret,
		       struct sbx_error *err);

/*
 * Splits @text by quotes and backslashes alone, and appends its words to @out. -EINVAL for an open
 * quote or a backslash at the end, and -E2BIG for more arguments than a list may have.
 */
int words_split(const char *text, struct strv *out, struct sbx_error *err);
/* The first operator of a shell, such as ">" or "&&", that stands unquoted in @text; or NULL. */
const char *words_find_operator(const char *text);
