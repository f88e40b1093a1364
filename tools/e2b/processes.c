/* The table of what runs. */
#include "tools/e2b/processes.h"

#include <fcntl.h>
#include <signal.h>

#include "common/text.h"

enum {
	MAX_PROCESSES = 2048,
	/* Above any real pid. */
	FIRST_MADE_UP_NUMBER = 1 << 23,
};

struct process_table {
	struct service *service;
	pthread_mutex_t mutex; /* protects what follows */
	pthread_cond_t emptied;
	struct process *first;
	size_t count; /* of all that exist, listed or not */
	uint32_t made_up_count;
	json_t *used; /* its keys are the sandboxes in which something may have been left running */
};

struct process_table *process_table_new(struct service *service)
{
	struct process_table *table = malloc(sizeof(*table));

	if (table)
		*table = (struct process_table){ service, PTHREAD_MUTEX_INITIALIZER,
						 PTHREAD_COND_INITIALIZER, .used = json_object() };
	if (table && !table->used)
		free(TAKE_PTR(table));
	return table;
}

void process_table_free(struct process_table *table)
{
	void *at;

	if (!table)
		return;
	while ((at = json_object_iter(table->used))) {
		_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;
		const char *id = json_object_iter_key(at);

		sandbox_open_exactly(table->service->sbx, id, &sandbox, NULL);
		processes_forget(table, id, NOT_RUNNING);
		if (sandbox)
			sbx_stop(sandbox, NULL);
	}

	pthread_mutex_lock(&table->mutex);
	while (table->count > 0)
		pthread_cond_wait(&table->emptied, &table->mutex);
	pthread_mutex_unlock(&table->mutex);
	json_decref(table->used);
	free(table);
}

size_t process_table_count(struct process_table *table)
{
	pthread_mutex_lock(&table->mutex);
	size_t count = table->count;
	pthread_mutex_unlock(&table->mutex);
	return count;
}

struct process *process_new(void)
{
	struct process *process = malloc(sizeof(*process));

	if (process)
		*process = (struct process){ .output = -1,
					     .errors = -1,
					     .input = -1,
					     .use = PTHREAD_MUTEX_INITIALIZER,
					     .mutex = PTHREAD_MUTEX_INITIALIZER,
					     .drained = PTHREAD_COND_INITIALIZER,
					     .references = 1 };
	return process;
}

void process_unref(struct process *process)
{
	struct process_table *table = process->table;

	if (--process->references > 0)
		return;

	closep(&process->input);
	closep(&process->output);
	closep(&process->errors);
	sbx_child_free(process->child);
	sbx_sandbox_close(process->sandbox);
	buffer_clear(&process->unread);
	json_decref(process->info);
	free(process);
	if (!table)
		return;

	pthread_mutex_lock(&table->mutex);
	if (--table->count == 0)
		pthread_cond_signal(&table->emptied);
	pthread_mutex_unlock(&table->mutex);
}

static bool is_in(const struct process *process, const char *id)
{
	return streq(sbx_sandbox_id(process->sandbox), id);
}

static struct process *find_locked(const struct process_table *table, const char *id,
				   const struct process_key *key)
{
	for (struct process *at = table->first; at; at = at->next) {
		bool matches = key->tag ? streq(field_text(at->info, "tag") ?: "", key->tag)
					: at->number == key->number;

		if (matches && key->is_watcher == !at->info && is_in(at, id))
			return at;
	}
	return NULL;
}

/* Where each command has a process table of its own, their pids repeat. */
static int list_process(struct process_table *table, struct process *process, const char *id)
{
	struct process_key key = { .number = (uint32_t)sbx_child_pid(process->child) };

	pthread_mutex_lock(&table->mutex);
	bool is_usable = process->info && key.number > 0 && !find_locked(table, id, &key);
	process->number = is_usable ? key.number : FIRST_MADE_UP_NUMBER + table->made_up_count++;

	int r = json_object_set_new(table->used, id, json_null());
	if (r == 0 && process->info)
		r = json_object_set_new(process->info, "pid", json_integer(process->number));
	if (r == 0) {
		process->references++;
		process->next = table->first;
		table->first = process;
	}
	pthread_mutex_unlock(&table->mutex);
	return r;
}

int process_add(struct e2b_call *call, struct process *process, const struct sbx_command *command,
		struct sbx_error *err)
{
	struct process_table *table = process->table = call->e2b->processes;

	pthread_mutex_lock(&table->mutex);
	bool is_full = table->count++ >= MAX_PROCESSES;
	pthread_mutex_unlock(&table->mutex);
	if (is_full)
		return error_set(
			err, -EAGAIN,
			"%d commands and watchers are running; try again when one has ended",
			MAX_PROCESSES);

	process->sandbox = TAKE_PTR(call->sandbox);

	int r = sbx_spawn(process->sandbox, command, &process->child, err);
	if (r < 0)
		return r;

	process->input = sbx_child_take_fd(process->child, SBX_STDIN);
	process->output = sbx_child_take_fd(process->child, SBX_STDOUT);
	process->errors = sbx_child_take_fd(process->child, SBX_STDERR);
	if (process->input >= 0 && fcntl(process->input, F_SETFL, O_NONBLOCK) < 0)
		return error_errno(err, negative_errno(), "cannot set up the command's input");
	if (list_process(table, process, call->id) < 0)
		return error_oom(err);

	/* A pause that came before it was listed has missed it, and no timeout would end it. */
	r = guard_still_runs(call, err);
	if (r < 0)
		process_remove(process);
	return r;
}

void process_remove(struct process *process)
{
	struct process_table *table = process->table;
	struct process **link = &table->first;

	pthread_mutex_lock(&table->mutex);
	while (*link && *link != process)
		link = &(*link)->next;

	bool was_listed = *link != NULL;
	if (was_listed)
		*link = process->next;
	pthread_mutex_unlock(&table->mutex);
	if (was_listed)
		process_unref(process);
}

struct process *process_find(struct e2b_call *call, const struct process_key *key)
{
	struct process_table *table = call->e2b->processes;

	pthread_mutex_lock(&table->mutex);
	struct process *process = find_locked(table, call->id, key);
	if (process)
		process->references++;
	pthread_mutex_unlock(&table->mutex);
	return process;
}

/* Copies, since jansson marks a value while it writes it out. */
json_t *processes_list(struct process_table *table, const char *id)
{
	json_t *list = json_array();

	pthread_mutex_lock(&table->mutex);
	for (struct process *at = table->first; list && at; at = at->next)
		if (at->info && is_in(at, id) &&
		    json_array_insert_new(list, 0, json_deep_copy(at->info)) < 0)
			json_decref(TAKE_PTR(list));
	pthread_mutex_unlock(&table->mutex);
	return list;
}

bool processes_exist(struct process_table *table, const char *id)
{
	bool exist = false;

	pthread_mutex_lock(&table->mutex);
	for (struct process *at = table->first; at && !exist; at = at->next)
		exist = at->info && is_in(at, id);
	pthread_mutex_unlock(&table->mutex);
	return exist;
}

json_t *processes_sandboxes(struct process_table *table)
{
	pthread_mutex_lock(&table->mutex);
	json_t *ids = json_copy(table->used);
	pthread_mutex_unlock(&table->mutex);
	return ids;
}

void processes_forget(struct process_table *table, const char *id, int cause)
{
	struct process *forgotten = NULL;

	pthread_mutex_lock(&table->mutex);
	for (struct process **link = &table->first, *at; (at = *link);) {
		if (!is_in(at, id)) {
			link = &at->next;
			continue;
		}
		*link = at->next;
		at->next = forgotten;
		forgotten = at;
	}
	json_object_del(table->used, id);
	pthread_mutex_unlock(&table->mutex);

	for (struct process *at; (at = forgotten);) {
		forgotten = at->next;
		pthread_mutex_lock(&at->mutex);
		at->cause = cause;
		pthread_cond_signal(&at->drained);
		pthread_mutex_unlock(&at->mutex);
		sbx_child_signal(at->child, SIGKILL);
		process_unref(at);
	}
}
