/* Following the denial log while a command runs, and naming each refused host once. */
#include <termios.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/frame.h"
#include "common/platform.h"
#include "launcher/helpers/supervisor/supervisor.h"
#include "launcher/state/denials.h"

enum {
	FOLLOW_INTERVAL_MS = 250,
	/* A command that tries ever new names cannot bury its own output. `log` has the rest. */
	NAMED_LIMIT = 100,
};

/* A program that takes single keys draws for itself, and a line of ours would garble that. */
static bool holds_screen(const struct refusals *refusals)
{
	struct termios mode;

	return refusals->terminal >= 0 && tcgetattr(refusals->terminal, &mode) == 0 &&
	       !(mode.c_lflag & ICANON);
}

static void write_line(const char *prefix, const char *text)
{
	_cleanup_buffer_ struct buffer line = { 0 };
	struct termios mode;
	bool is_raw = tcgetattr(STDERR_FILENO, &mode) == 0 && !(mode.c_oflag & OPOST);

	if (buffer_printf(&line, "%s%s%s", prefix, text, is_raw ? "\r\n" : "\n") >= 0)
		write_all(STDERR_FILENO, line.data, line.size);
}

static void name_new_hosts(struct refusals *refusals)
{
	const struct launch *launch = refusals->launch;
	_cleanup_strv_ struct strv lines = { 0 };
	_cleanup_json_ json_t *denials = NULL;

	if (denials_follow(launch->dir_fd, &refusals->cursor, &denials, NULL) < 0)
		return;
	for (size_t i = 0; i < json_array_size(denials); i++)
		hint_while_running(launch, json_array_get(denials, i), &lines);

	STRV_FOREACH(line, &lines)
		if (refusals->named.count < NAMED_LIMIT && !strv_contains(&refusals->named, line) &&
		    strv_add(&refusals->named, line) == 0)
			write_line(launch->refusal_prefix, line);
}

static void *follow(void *data)
{
	struct refusals *refusals = data;

	do {
		if (!holds_screen(refusals))
			name_new_hosts(refusals);
	} while (!wait_readable(refusals->stop, FOLLOW_INTERVAL_MS));
	return NULL;
}

void refusals_start(struct refusals *refusals, const struct launch *launch,
		    const struct command_streams *streams, uint64_t since_ns)
{
	bool on_screen = streams->terminal.streams & 1u << STDERR_FILENO;

	if (!launch->refusal_prefix)
		return;
	*refusals = (struct refusals){
		.launch = launch,
		.terminal = on_screen ? streams->terminal.master : -1,
		.stop = streams->stop[0],
		.cursor = since_ns,
		.due_ms = monotonic_ms() + FOLLOW_INTERVAL_MS,
	};
}

void refusals_follow(struct refusals *refusals)
{
	refusals->due_ms = 0;
	refusals->started = pthread_create(&refusals->thread, NULL, follow, refusals) == 0;
}

void refusals_finish(struct refusals *refusals, bool name_rest)
{
	/* After a kill, nobody may be reading stderr, and the thread may be stuck there. */
	if (refusals->started && name_rest)
		pthread_join(refusals->thread, NULL);
	else if (refusals->started)
		pthread_detach(refusals->thread);
	if (refusals->launch && name_rest)
		name_new_hosts(refusals);
}
