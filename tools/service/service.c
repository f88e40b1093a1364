/* The life of a server process, and the sandbox that it owns. */
#include "tools/service/service.h"

#include <signal.h>

#include "common/text.h"
#include "tools/cli/handles.h"
#include "tools/cli/signals.h"
#include "tools/sbxctl/verbs/table.h"
#include "tools/service/token_file.h"

static void on_notice(void *userdata, const char *line)
{
	struct service *service = userdata;
	struct strv *notices = pthread_getspecific(service->notices);

	if (!notices || strv_add(notices, line) < 0)
		console_note(service->console, "%s", line);
}

/* Takes @sandbox, even on failure. */
static int shared_sandbox_new(struct sbx_sandbox *sandbox, struct shared_sandbox **ret,
			      struct sbx_error *err)
{
	struct shared_sandbox *shared = malloc(sizeof(*shared));

	if (!shared) {
		sbx_sandbox_close(sandbox);
		return error_oom(err);
	}
	*shared = (struct shared_sandbox){ .sandbox = sandbox, .references = 1 };
	*ret = shared;
	return 0;
}

void shared_sandbox_unref(struct shared_sandbox *shared)
{
	if (shared && atomic_fetch_sub(&shared->references, 1) == 1) {
		sbx_sandbox_close(shared->sandbox);
		free(shared);
	}
}

static bool serves_model(const struct service *service)
{
	return streq(service->verb->name, "mcp");
}

/* A request, even an empty one, tells the library that an untrusted caller gets the output. */
static int create_served(struct service *service, struct sbx_sandbox **ret, struct sbx_error *err)
{
	const struct arguments *arguments = service->arguments;
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;

	int r = sbx_options_copy(arguments->options, &options, err);
	if (r >= 0 && serves_model(service))
		r = sbx_options_set(options, "linger", NULL, err);
	if (r >= 0)
		r = sbx_options_add_request(options, "{}", strlen("{}"), err);
	if (r < 0)
		return r;

	r = sbx_create(service->sbx, options, arguments->flags[FLAG_NAME], 0,
		       SBX_CREATE_OWNED | (serves_model(service) ? SBX_CREATE_RESUME : 0), &sandbox,
		       err);
	service->owns_served = r == 0;
	if (r > 0)
		r = sbx_mark_served(sandbox, err);
	if (r >= 0)
		*ret = TAKE_PTR(sandbox);
	return r;
}

static int find_to_serve(struct service *service, const char *ref, struct sbx_sandbox **ret,
			 struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;

	int r = sbx_find(service->sbx, ref, &sandbox, err);
	if (r >= 0)
		r = sbx_mark_served(sandbox, err);
	if (r >= 0)
		*ret = TAKE_PTR(sandbox);
	return r;
}

static int open_served(struct service *service, struct sbx_error *err)
{
	const struct arguments *arguments = service->arguments;
	const char *ref = arguments->flags[FLAG_SANDBOX];
	struct sbx_sandbox *sandbox = NULL;
	int r = ref ? find_to_serve(service, ref, &sandbox, err)
		    : create_served(service, &sandbox, err);
	if (r < 0)
		return r;

	struct shared_sandbox *gone = service->served;
	r = shared_sandbox_new(sandbox, &service->served, err);
	if (r >= 0)
		shared_sandbox_unref(gone);
	return r;
}

static int recreate_served_if_gone(struct service *service, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *found = NULL;
	int r = sbx_find(service->sbx, sbx_sandbox_id(service->served->sandbox), &found, err);

	if (r != -ENOENT)
		return r;
	sbx_error_clear(err);
	return open_served(service, err);
}

int service_open_sandbox(struct service *service, const char *ref, bool shows,
			 struct shared_sandbox **ret, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *found = NULL;
	struct shared_sandbox *shared = NULL;
	int r = ref ? sbx_find(service->sbx, ref, &found, err) : 0;
	if (r >= 0 && found && shows)
		r = sbx_mark_served(found, err);
	if (r < 0)
		return r;

	/* The served sandbox's own handle is the one that keeps its workspace mounted. */
	pthread_mutex_lock(&service->mutex);
	if (!found)
		r = recreate_served_if_gone(service, err);
	if (r >= 0 &&
	    (!found || streq(sbx_sandbox_id(found), sbx_sandbox_id(service->served->sandbox)))) {
		shared = service->served;
		shared->references++;
	}
	pthread_mutex_unlock(&service->mutex);
	if (r < 0)
		return r;
	if (!shared)
		return shared_sandbox_new(TAKE_PTR(found), ret, err);

	*ret = shared;
	return 0;
}

static int load_config(struct service *service, struct sbx_error *err)
{
	_cleanup_(sbx_options_freep) struct sbx_options *options = NULL;
	_cleanup_json_ json_t *resolved = NULL;
	_cleanup_free_ char *text = NULL;

	int r = sbx_options_copy(service->arguments->options, &options, err);
	/* A given sandbox has its base, and our directory need not be fit to be one. */
	if (r >= 0 && service->arguments->flags[FLAG_SANDBOX])
		r = sbx_options_set(options, "empty", NULL, err);
	if (r >= 0)
		r = sbx_options_resolve(service->sbx, options, &text, err);
	if (r >= 0)
		r = fields_parse(text, strlen(text), &resolved, err);
	if (r < 0)
		return r;

	const json_t *policy = json_object_get(resolved, "policy");
	const char *token_file = service->arguments->flags[FLAG_TOKEN_FILE];

	service->plugin = strdup(field_text(policy, "plugin"));
	if (!service->plugin)
		return error_oom(err);
	r = shell_load(json_object_get(resolved, "shell"), &service->shell, err);
	if (r >= 0 && serves_model(service))
		shell_suit_model(&service->shell, json_object_get(resolved, "shell_given"));
	if (r >= 0 && token_file)
		r = token_file_hide(token_file, field_text(policy, "base"),
				    service->arguments->options, err);
	return r;
}

static int service_start(struct service *service, struct sbx_error *err)
{
	int r = service->signal_fd = signals_watch(err);
	if (r >= 0)
		r = sbx_open(NULL, &service->sbx, err);
	if (r < 0)
		return r;

	sbx_set_notice(service->sbx, on_notice, service);
	r = load_config(service, err);
	if (r >= 0 && service->arguments->flags[FLAG_NODE])
		r = sbx_set_node(service->sbx, service->arguments->flags[FLAG_NODE], err);
	if (r >= 0 && !service->arguments->flags[FLAG_SANDBOX])
		r = sbx_restrict_to_plugin(service->sbx, service->plugin, err);
	return r < 0 ? r : open_served(service, err);
}

static int dispose_served(struct service *service, struct sbx_error *err)
{
	if (!service->served || !service->owns_served)
		return 0;

	const char *id = sbx_sandbox_label(service->served->sandbox);
	int r = console_dispose(service->console, service->served->sandbox, SBX_DISPOSE_SPARE_WORK,
				err);
	if (r > 0)
		console_note(service->console,
			     "kept %s for a day, and then in the trash, since it holds work; "
			     "next: sbxctl diff %s, "
			     "then sbxctl apply or destroy",
			     id, id);
	return r == -ENOENT ? 0 : r;
}

static int run_service(const struct verb *verb, const struct arguments *arguments,
		       struct console *console, service_fn *serve)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	struct service service = { .verb = verb,
				   .arguments = arguments,
				   .console = console,
				   .mutex = PTHREAD_MUTEX_INITIALIZER };
	int status = 0;

	int r = -pthread_key_create(&service.notices, NULL);
	if (r < 0) {
		error_errno(&err, r, "cannot start");
		console_error(console, &err);
		return STATUS_FAILURE;
	}

	if (service_start(&service, &err) < 0 || serve(&service, &err) < 0) {
		console_error(console, &err);
		status = STATUS_FAILURE;
	}
	if (dispose_served(&service, &err) < 0) {
		console_error(console, &err);
		status = STATUS_FAILURE;
	}

	shared_sandbox_unref(service.served);
	shell_clear(&service.shell);
	free(service.plugin);
	sbx_close(service.sbx);
	pthread_key_delete(service.notices);
	return status;
}

int service_main(const char *verb_name, char *const *words,
		 int (*check)(const struct arguments *arguments, struct sbx_error *err),
		 service_fn *serve)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_arguments_ struct arguments arguments = { 0 };
	struct console console = { 0 };
	const struct verb *verb;

	if (console_reserve_stdio() < 0)
		return STATUS_FAILURE;
	if (verb_find(verb_name, &verb, &err) < 0 ||
	    arguments_parse(verb, words, &arguments, &err) < 0 || check(&arguments, &err) < 0) {
		console_error(&console, &err);
		return STATUS_USAGE;
	}
	console.quiet = arguments.flags[FLAG_QUIET] != NULL;

	(void)signal(SIGPIPE, SIG_IGN);
	json_object_seed(0);
	return run_service(verb, &arguments, &console, serve);
}
