/*
 * sbx_doctor(). The last check is a real run, and it alone decides the result: the others are
 * there to explain it. So one that fails is only a warning if the run works all the same.
 */
#include <sys/statvfs.h>

#include "common/json.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/text.h"
#include "fs/git/module.h"
#include "helper_names.h"
#include "launcher/api/doctor/check.h"
#include "launcher/policy/engine.h"
#include "launcher/policy/tool_format.h"
#include "launcher/state/sandbox.h"

#define TIMEOUT_MS 20000
#define LOW_SPACE_BYTES (UINT64_C(64) << 20)
#define CURE_STATE_DIR "mend that directory, or set SBX_STATE_DIR to another"

DEFINE_CLEANUP(struct sbx_options *, sbx_options_free)

void finding_fail(struct finding *finding, const char *cure, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&finding->detail, format, arguments);
	va_end(arguments);
	finding->cure = cure;
}

int try_program(const char *const *argv, struct buffer *line)
{
	_cleanup_strv_ struct strv resolved = { 0 }, lines = { 0 };
	_cleanup_buffer_ struct buffer output = { 0 };
	_cleanup_free_ char *path = NULL;

	int r = strchr(argv[0], '/') ? 0 : find_program(argv[0], &path);
	strv_add(&resolved, path ? path : argv[0]);
	if (r >= 0)
		r = strv_extend(&resolved, argv + 1);
	if (r >= 0)
		r = spawn_capture((struct spawn){ strv_items(&resolved),
						  .envp = (const char *const *)environ },
				  TIMEOUT_MS, &output);

	if (r < 0)
		buffer_printf(line, "cannot run %s: %s", argv[0], errno_text(-r));
	else if (strv_split(&lines, output.data, '\n') == 0 && lines.count > 0)
		buffer_append_string(line, lines.items[r == 0 ? 0 : lines.count - 1]);
	else if (r > 0)
		buffer_printf(line, "%s ended with status %d", argv[0], r);
	return r;
}

static void fail_with_error(struct finding *finding, const char *cure)
{
	finding_fail(finding, cure, "%s", sbx_error_message(&finding->err));
}

static void check_helpers(struct finding *finding)
{
	static const char *const names[] = { SBX_HELPER_NAMES };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		_cleanup_free_ char *path = NULL;

		if (find_helper(names[i], &path, &finding->err) < 0) {
			fail_with_error(finding,
					"run 'meson install' or install the package again");
			return;
		}
	}
	buffer_printf(&finding->detail, "all %zu are there", ARRAY_SIZE(names));
}

static void check_git(struct finding *finding)
{
	if (try_program((const char *const[]){ "git", "--version", NULL }, &finding->detail) != 0)
		finding->cure = "install git, which --rev, --git private and fetch need";
}

static void check_libgit2(struct finding *finding)
{
	const struct git_module *module;

	if (git_module_load(&module, &finding->err) < 0)
		fail_with_error(finding, "install libgit2, which diff, apply and --rev need");
	else
		buffer_append_string(&finding->detail, "loads");
}

static void check_formats(struct finding *finding)
{
	_cleanup_json_ json_t *settings = json_object();

	if (tool_format_find("yaml")->read("", 0, settings, &finding->err) < 0)
		fail_with_error(finding, "install sbx again, with Expat and LibYAML, which the "
					 "node and java profiles need to read your settings");
	else
		buffer_append_string(&finding->detail, "sbx-formats.so loads");
}

static void check_state_dir(struct finding *finding)
{
	struct statvfs disk;

	if (sbx_open(finding->doctor->state_dir, &finding->doctor->sbx, &finding->err) < 0) {
		fail_with_error(finding, CURE_STATE_DIR);
		return;
	}

	const struct sbx *sbx = finding->doctor->sbx;
	if (access(sbx->state_dir, W_OK) < 0 || fstatvfs(sbx->state_fd, &disk) < 0) {
		finding_fail(finding, CURE_STATE_DIR, "cannot write '%s': %s", sbx->state_dir,
			     errno_text(errno));
		return;
	}

	uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
	buffer_printf(&finding->detail, "%s, with %llu MiB free", sbx->state_dir,
		      (unsigned long long)(free_bytes >> 20));
	if (free_bytes < LOW_SPACE_BYTES)
		finding->cure = "free some space there; 'sbxctl list' shows each sandbox's size";
}

static bool has_state_dir(struct finding *finding)
{
	if (!finding->doctor->sbx)
		finding_fail(finding, CURE_STATE_DIR, "not tried without a state directory");
	return finding->doctor->sbx;
}

static void check_database(struct finding *finding)
{
	_cleanup_free_ char *sandboxes = NULL, *jobs = NULL;

	if (!has_state_dir(finding))
		return;
	if (sbx_list(finding->doctor->sbx, NULL, NULL, &sandboxes, &finding->err) < 0 ||
	    sbx_jobs(finding->doctor->sbx, NULL, &jobs, &finding->err) < 0)
		fail_with_error(finding,
				"move sbx.db away: it is rebuilt from the sandboxes' directories");
	else
		buffer_append_string(&finding->detail, "every sandbox and job can be read");
}

static void check_config(struct finding *finding)
{
	struct config *config = &finding->doctor->config;

	if (config_load(NULL, config, &finding->err) < 0) {
		config_clear(config);
		fail_with_error(finding, "correct the config file, or move it away");
	} else if (config->path && access(config->path, F_OK) == 0) {
		buffer_append_string(&finding->detail, config->path);
	} else {
		buffer_append_string(&finding->detail, "none; the defaults apply");
	}
}

void check_container_engine(struct finding *finding)
{
	static const char cure[] = "for --provider container, install podman or docker, or set "
				   "container_engine in the config";
	_cleanup_strv_ struct strv configured = { 0 }, argv = { 0 };
	_cleanup_buffer_ struct buffer line = { 0 };
	bool rootless;

	json_read_bytes_list(json_object_get(finding->doctor->config.root, "container_engine"),
			     &configured);
	int r = container_find_engine(&configured, &argv, &finding->err);
	if (r >= 0)
		r = container_examine_engine(&configured, &rootless, &finding->err);
	if (r == -EACCES)
		finding_fail(finding, "for --provider container, " CURE_ALLOW_OTHER,
			     "docker's daemon runs as root, which may not enter your workspaces");
	else if (r < 0)
		fail_with_error(finding,
				r == -EIO ? "start docker's daemon, or join its group" : cure);
	else if (strv_add(&argv, "info") < 0 || try_program(strv_items(&argv), &line) != 0)
		finding_fail(finding, cure, "%s", line.data ? line.data : "out of memory");
	else
		buffer_printf(&finding->detail, "%s answers", argv.items[0]);
}

static int run_in_sandbox(struct sbx *sbx, const char *flag, const char *const *argv,
			  struct sbx_error *err)
{
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;
	_cleanup_sandbox_ struct sbx_sandbox *sandbox = NULL;
	struct sbx_command *command = NULL;
	struct sbx_result *result = NULL;

	int r = sbx_options_new(&options, err);
	if (r >= 0)
		r = sbx_options_set(options, "empty", NULL, err);
	if (r >= 0 && flag)
		r = sbx_options_set(options, flag, NULL, err);
	if (r >= 0)
		r = sbx_create(sbx, options, NULL, 0, SBX_CREATE_OWNED | SBX_CREATE_DISCARD,
			       &sandbox, err);
	if (r < 0)
		return r;

	r = sbx_command_new(argv, &command, err);
	if (r >= 0)
		r = sbx_command_set(command, "timeout", "60s", err);
	if (r >= 0)
		r = sbx_exec(sandbox, command, &result, err);
	if (r >= 0 && sbx_result_status(result) != 0) {
		const char *said = sbx_result_output(result, SBX_STDERR, NULL);

		r = error_set(err, -EIO, "'%s' ended with status %d%s%.*s", argv[0],
			      sbx_result_status(result), *said ? ": " : "",
			      (int)strcspn(said, "\n"), said);
	}
	sbx_result_free(result);
	sbx_command_free(command);

	int removed = sbx_dispose(sandbox, 0, r < 0 ? NULL : err);
	return r < 0 ? r : removed;
}

void check_in_sandbox(struct finding *finding, const char *flag, const char *const *argv,
		      const char *cure)
{
	if (!has_state_dir(finding))
		return;
	if (run_in_sandbox(finding->doctor->sbx, flag, argv, &finding->err) < 0)
		fail_with_error(finding, cure);
	else
		buffer_printf(&finding->detail, "'%s' ran in a sandbox", argv[0]);
}

static void check_run(struct finding *finding)
{
	check_in_sandbox(finding, NULL, (const char *const[]){ "true", NULL },
			 "mend what failed above, or what this message names");
}

static const struct check own_checks[] = {
	{ "helpers", .run = check_helpers },
	{ "state-directory", .run = check_state_dir },
	{ "database", .run = check_database },
	{ "config", .run = check_config },
	{ "git", check_git, .optional = true },
	{ "libgit2", check_libgit2, .optional = true },
	{ "formats", check_formats, .optional = true },
	{ 0 },
};

static const struct check last_check = { "run", .run = check_run };

/* Appends to @reports. Returns whether the check passed, or -ENOMEM. */
static int run_check(const struct check *check, struct doctor *doctor, json_t *reports)
{
	struct finding finding = { doctor, check, .err = SBX_ERROR_INIT };
	_cleanup_buffer_ struct buffer detail = { 0 };

	check->run(&finding);
	if (finding.detail.data)
		text_append_printable(&detail, finding.detail.data, finding.detail.size);
	buffer_clear(&finding.detail);
	sbx_error_clear(&finding.err);

	const char *status = !finding.cure ? "ok" : check->optional ? "warning" : "failed";
	json_t *report = json_pack("{s:s, s:s, s:o, s:o}", "name", check->name, "status", status,
				   "detail", json_text(detail.data ? detail.data : ""), "cure",
				   json_text(finding.cure));
	return json_array_append_new(reports, report) < 0 ? -ENOMEM : !finding.cure;
}

/* Returns whether the last check passed, or -ENOMEM. */
static int run_checks(struct doctor *doctor, json_t *reports)
{
	const struct check *const lists[] = { own_checks, system_checks };
	int r = 0;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const struct check *check = lists[i]; check->name && r >= 0; check++)
			r = run_check(check, doctor, reports);
	return r < 0 ? r : run_check(&last_check, doctor, reports);
}

static int downgrade_failures(json_t *reports)
{
	size_t index;
	json_t *report;

	json_array_foreach(reports, index, report) {
		json_t *status = json_object_get(report, "status");

		if (streq(json_string_value(status), "failed") &&
		    json_string_set(status, "warning") < 0)
			return -ENOMEM;
	}
	return 0;
}

int sbx_doctor(const char *state_dir, char **ret_json, struct sbx_error *err)
{
	struct doctor doctor = { .state_dir = state_dir };
	_cleanup_json_ json_t *reports = json_array();
	int runs = run_checks(&doctor, reports);

	config_clear(&doctor.config);
	sbx_close(doctor.sbx);
	if (runs < 0 || (runs && downgrade_failures(reports) < 0))
		return error_oom(err);

	_cleanup_json_ json_t *report = json_pack("{s:b, s:O}", "ok", runs, "checks", reports);
	int r = json_to_text(report, ret_json, err);
	return r < 0 ? r : !runs;
}
