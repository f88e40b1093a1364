/* What `serve` and `mcp` both stand on: one plugin, one policy, one shell section, one sandbox. */
#pragma once

#include <pthread.h>

#include "tools/cli/arguments.h"
#include "tools/cli/console.h"
#include "tools/service/shell.h"

/* A sandbox, held open for as long as any request uses it. */
struct lease {
	struct sbx_sandbox *sandbox;
	atomic_uint holders;
};

void lease_release(struct lease *lease);
DEFINE_CLEANUP(struct lease *, lease_release)

#define _cleanup_lease_ _cleanup_(lease_releasep)

/* Creates or replaces a file of the workspace. */
int lease_write_file(struct lease *lease, const char *path, const void *data, size_t size,
		     struct sbx_error *err);

/* Once it is open, threads share it. */
struct service {
	const struct arguments *arguments;
	struct console *console;
	struct sbx *sbx;
	char *plugin;
	struct shell shell;
	int signal_fd; /* from signals_watch(); @serve holds it once it is ready */
	pthread_key_t notices;
	pthread_mutex_t mutex; /* guards @served */
	struct lease *served;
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

/* The sandbox @ref, or for NULL the served one, which is made anew if it was destroyed. */
int service_lease(struct service *service, const char *ref, struct lease **ret,
		  struct sbx_error *err);

/* The library's notices in this thread go to @notices, or for NULL to the console. */
void service_collect_notices(struct service *service, struct strv *notices);
