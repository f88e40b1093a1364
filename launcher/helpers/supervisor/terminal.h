/* The caller's terminal, and the pseudo-terminal that the command gets in its stead. */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "launcher/ipc/init_protocol.h"

struct terminal {
	unsigned streams; /* bit N: the caller's descriptor N is a terminal; 0 if none is */
	int keyboard;
	int screen;
	int master;
	/*
	 * In a pipeline, another program may want the terminal. Then it is left in line mode until
	 * the command asks for single keys.
	 */
	bool shared;
	bool raw;
	bool write_only;	  /* the keyboard was not opened for reading */
	uint64_t suspended_at_ms; /* 0 unless we have stopped our process group for the command */
	struct termios saved;
	char typed[1024]; /* what the command has had no room for yet */
	size_t typed_size;
};

/* Fills in the terminal's part of @start. */
void terminal_prepare(struct terminal *terminal, unsigned streams, struct init_start *start);
/* Brings mode and size up to date. Returns true if a suspended command should go on. */
bool terminal_refresh(struct terminal *terminal);
/* What to wait for before terminal_pump(). */
struct pollfd terminal_wanted(const struct terminal *terminal);
void terminal_pump(struct terminal *terminal);
/* The command has stopped. This stops the rest of our process group, so its shell notices. */
void terminal_suspend(struct terminal *terminal);
void terminal_restore(struct terminal *terminal);
