/* The three streams of a command: what it is given, and what carries each to the caller. */
#pragma once

#include "launcher/helpers/supervisor/relay.h"
#include "launcher/helpers/supervisor/terminal.h"
#include "launcher/ipc/supervisor.h"

struct command_streams {
	struct terminal terminal;
	struct frame_fds theirs; /* for init */
	struct relay relays[4];
	size_t relay_count;
	size_t started;
	int stop[2];
	int done[2]; /* done[0] hangs up when every relay has finished */
};

/* Makes the pipes, and fills in the streams' part of @start. */
int streams_prepare(struct command_streams *streams, const struct launch *launch,
		    struct init_start *start);
/* Takes @master, which is -1 without a terminal. */
int streams_start(struct command_streams *streams, int master);
/* Tells the relays that the command has ended. */
void streams_stop(struct command_streams *streams);
/* Once done[0] has hung up: 0, or why output was lost. */
int streams_finish(struct command_streams *streams);
