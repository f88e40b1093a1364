/* The thread that ends a sandbox at its timeout. It sleeps until the earliest end that it knows. */
#include "common/clock.h"
#include "common/text.h"
#include "tools/e2b/processes.h"

enum {
	/* Each look reads every record. Requests check the time themselves. */
	MIN_INTERVAL_MS = 1000,
	RETRY_MS = 60 * 1000,
};

struct expiry {
	pthread_t thread;
	pthread_mutex_t mutex; /* protects what follows */
	pthread_cond_t changed;
	uint64_t next_ms;
	const char *leaving; /* the id of the sandbox that is on its way to the trash, or NULL */
	bool stopping;
};

static bool is_due(const struct record *record)
{
	return !record->paused && (uint64_t)record->end_ms <= wall_ms();
}

bool expiry_has_passed(struct e2b *e2b, const char *id, const struct record *record)
{
	struct expiry *expiry = e2b->expiry;

	pthread_mutex_lock(&expiry->mutex);
	bool is_leaving = expiry->leaving && streq(expiry->leaving, id);
	pthread_mutex_unlock(&expiry->mutex);
	return is_leaving || (is_due(record) && !record->auto_pause);
}

void expiry_schedule(struct e2b *e2b, uint64_t end_ms)
{
	struct expiry *expiry = e2b->expiry;

	pthread_mutex_lock(&expiry->mutex);
	if (end_ms < expiry->next_ms) {
		expiry->next_ms = end_ms;
		pthread_cond_signal(&expiry->changed);
	}
	pthread_mutex_unlock(&expiry->mutex);
}

static void set_leaving(struct expiry *expiry, const char *id)
{
	pthread_mutex_lock(&expiry->mutex);
	expiry->leaving = id;
	pthread_mutex_unlock(&expiry->mutex);
}

/* The record says "paused" in any case, so that a recovered sandbox does not expire again. */
static int expire(struct e2b *e2b, const char *id, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;
	_cleanup_record_ struct record record = { 0 };

	int r = sandbox_open_exactly(e2b->service->sbx, id, &sandbox, err);
	if (r < 0)
		return r;

	pthread_mutex_lock(&e2b->records);
	r = record_load(sandbox, &record, err);
	bool due = r >= 0 && is_due(&record);
	if (due) {
		set_leaving(e2b->expiry, record.auto_pause ? NULL : id);
		record.paused = true;
		r = record_save(sandbox, &record, err);
	}
	pthread_mutex_unlock(&e2b->records);

	/* On a full disk the record cannot be saved, and the sandbox must end all the same. */
	if (due) {
		processes_forget(e2b->processes, id,
				 record.auto_pause ? NOT_RUNNING : SANDBOX_KILLED);
		int ended = record.auto_pause ? sbx_stop(sandbox, err)
					      : sbx_dispose(sandbox, SBX_DISPOSE_TRASH, err);
		r = ended < 0 ? ended : r;
	}
	set_leaving(e2b->expiry, NULL);
	return r;
}

static void report(struct e2b *e2b, const struct sbx_error *err)
{
	console_error(e2b->service->console, err);
	expiry_schedule(e2b, wall_ms() + RETRY_MS);
}

/* `sbxctl destroy` tells the server nothing, and a watcher has no thread to notice. */
static void forget_removed(struct e2b *e2b, json_t *used, const json_t *notes)
{
	for (void *at = json_object_iter(used); at; at = json_object_iter_next(used, at))
		if (!json_object_get(notes, json_object_iter_key(at)))
			processes_forget(e2b->processes, json_object_iter_key(at), SANDBOX_KILLED);
}

static void expire_all_due(struct e2b *e2b)
{
	_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;
	_cleanup_record_ struct record record = { 0 };
	/* Read first, so that a sandbox made in between is not taken for a removed one. */
	_cleanup_json_ json_t *used = processes_sandboxes(e2b->processes), *notes = NULL;
	const char *id;
	json_t *note;

	if (notes_load(e2b->service->sbx, RECORD_NOTE, &notes, &err) < 0)
		report(e2b, &err);
	else
		forget_removed(e2b, used, notes);
	json_object_foreach(notes, id, note) {
		if (!record_parse(note, &record) || record.paused)
			continue;
		if (!is_due(&record))
			expiry_schedule(e2b, (uint64_t)record.end_ms);
		else if (expire(e2b, id, &err) < 0 && err.code != -ENOENT)
			report(e2b, &err);
	}
}

static void *run(void *userdata)
{
	struct e2b *e2b = userdata;
	struct expiry *expiry = e2b->expiry;
	uint64_t earliest_ms = 0;

	pthread_mutex_lock(&expiry->mutex);
	while (!expiry->stopping) {
		uint64_t at_ms = expiry->next_ms > earliest_ms ? expiry->next_ms : earliest_ms;
		const struct timespec at = { (time_t)(at_ms / 1000),
					     (long)(at_ms % 1000) * 1000000 };

		if (at_ms == UINT64_MAX) {
			pthread_cond_wait(&expiry->changed, &expiry->mutex);
		} else if (at_ms > wall_ms()) {
			pthread_cond_timedwait(&expiry->changed, &expiry->mutex, &at);
		} else {
			expiry->next_ms = UINT64_MAX;
			pthread_mutex_unlock(&expiry->mutex);
			expire_all_due(e2b);
			earliest_ms = wall_ms() + MIN_INTERVAL_MS;
			pthread_mutex_lock(&expiry->mutex);
		}
	}
	pthread_mutex_unlock(&expiry->mutex);
	return NULL;
}

int expiry_start(struct e2b *e2b, struct sbx_error *err)
{
	struct expiry *expiry = e2b->expiry = malloc(sizeof(*expiry));

	if (!expiry)
		return error_oom(err);
	*expiry = (struct expiry){ .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER };

	int r = -pthread_create(&expiry->thread, NULL, run, e2b);
	if (r < 0)
		free(TAKE_PTR(e2b->expiry));
	return r < 0 ? error_errno(err, r, "cannot start a thread") : 0;
}

void expiry_stop(struct e2b *e2b)
{
	struct expiry *expiry = e2b->expiry;

	if (!expiry)
		return;
	pthread_mutex_lock(&expiry->mutex);
	expiry->stopping = true;
	pthread_cond_signal(&expiry->changed);
	pthread_mutex_unlock(&expiry->mutex);
	pthread_join(expiry->thread, NULL);
	free(expiry);
}
