/*
 * Dividing what commands write into the steps of the history: which programs wrote, and a
 * checkpoint once they have been still. Its thread starts with the first write, and sleeps without
 * a timer while nothing has been written.
 */
#include "common/clock.h"
#include "fs/fuse/internal.h"
#include "fs/tree/history.h"

enum {
	STILL_MS = 2000,
	/* A process keeps its id through an exec, so its name is asked for again after this. */
	NAME_LIFE_MS = 50,
};

static int take_checkpoint(struct tree *tree, void *data, struct sbx_error *err)
{
	struct server *server = data;

	/* A write may have come since the thread looked, if only from a mapping. */
	if (monotonic_ms() < server->steps.last_write_ms + STILL_MS)
		return 0;
	server->steps.is_open = false;
	return tree_checkpoint(tree, CHECKPOINT_AUTOMATIC, NULL, NULL, err);
}

static void *run(void *data)
{
	struct server *server = data;
	struct steps *steps = &server->steps;

	pthread_mutex_lock(&server->lock);
	while (!server->stopped) {
		_cleanup_error_ struct sbx_error err = SBX_ERROR_INIT;

		if (!steps->is_open) {
			pthread_cond_wait(&steps->opened, &server->lock);
			continue;
		}

		uint64_t due = steps->last_write_ms + STILL_MS, now = monotonic_ms();
		pthread_mutex_unlock(&server->lock);
		int r = 0;
		if (now < due)
			sleep_ms((int)(due - now));
		else
			r = server_edit(server, take_checkpoint, server, &err);
		pthread_mutex_lock(&server->lock);

		/* As on a full disk. The step goes on, and the next write brings another try. */
		if (r < 0)
			steps->is_open = false;
	}
	pthread_mutex_unlock(&server->lock);
	return NULL;
}

/* A shell creates the file for `program > file`, so a write of bytes is looked up by itself. */
static const char *name_of(struct steps *steps, pid_t pid, bool writes_bytes, uint64_t now)
{
	size_t key = (size_t)pid * 2 + writes_bytes;
	struct known_program *known = &steps->programs[key % ARRAY_SIZE(steps->programs)];

	if (known->pid == pid && now < known->until_ms)
		return known->name;

	*known = (struct known_program){ .pid = pid, .until_ms = now + NAME_LIFE_MS };
	program_name(pid, known->name, sizeof(known->name));
	/* A program chooses its own name, and this one will be shown on terminals. */
	for (char *at = known->name; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	return known->name;
}

void steps_note_write(struct server *server, pid_t pid, bool writes_bytes)
{
	struct steps *steps = &server->steps;

	if (server->stopped)
		return;
	steps->last_write_ms = monotonic_ms();

	const char *name = pid > 0 ? name_of(steps, pid, writes_bytes, steps->last_write_ms) : "";
	if (*name)
		tree_note_program(server->tree, name);

	if (!steps->has_thread)
		steps->has_thread = thread_start(NULL, run, server) == 0;
	if (!steps->is_open)
		pthread_cond_signal(&steps->opened);
	steps->is_open = true;
}
