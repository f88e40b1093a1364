/* What `serve` and `mcp` share: one plugin, one policy, one shell section, one sandbox. */
#pragma once

#include <pthread.h>

#include "tools/cli/arguments.h"
#include "tools/cli/console.h"
#include "tools/service/child.h"
#include "tools/service/shell.h"

/* A sandbox that stays open for as long as any call uses it. */
struct shared_sandbox {
	struct sbx_sandbox *sandbox;
	atomic_uint references;
};

void shared_sandbox_unref(struct shared_sandbox *shared);

/* Once it is open, threads share it. */
struct service {
	const struct verb *verb;
	const struct arguments *arguments;
	struct console *console;
	struct sbx *sbx;
	char *plugin;
	struct shell shell;
	int signal_fd; /* from signals_watch(); the front end takes it over when it is ready */
	atomic_uint command_count; /* of those that calls are waiting for */
	pthread_key_t notices; /* a struct strv for the library's; without one they are printed */
	pthread_mutex_t mutex; /* locks @served */
	struct shared_sandbox *served;
	bool owns_served; /* this server made it */
};

/* What a front end does between the start of its service and the end. */
typedef int service_fn(struct service *service, struct sbx_error *err);

/*
 * The whole of main() for a server: parses @words, makes the served sandbox, calls @serve, and
 * removes the sandbox unless it holds work. @check can refuse the usage first.
 */
int service_main(const char *verb_name, char *const *words,
		 int (*check)(const struct arguments *arguments, struct sbx_error *err),
		 service_fn *serve);

/*
 * The sandbox @ref, or for NULL the served one, which is made anew if it was destroyed. If the call
 * @shows its client anything of the sandbox, this calls sbx_mark_served(), which hides its secrets.
 */
int service_open_sandbox(struct service *service, const char *ref, bool shows,
			 struct shared_sandbox **ret, struct sbx_error *err);
