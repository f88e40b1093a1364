/* The end of a session that has the user's terminal. */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "common/error.h"
#include "common/terminal_modes.h"
#include "launcher/api/session/detach_key.h"
#include "launcher/ipc/session.h"

struct sbx_attachment {
	struct channel holder;
	char *label; /* of the sandbox; NULL until the holder has told it */
	unsigned number;

	/* The terminal, during sbx_attachment_relay(). */
	struct winsize window;
	struct detach_key key;
	struct terminal_modes modes; /* tracked here, so that they are undone whatever else dies */
	struct escape_scanner scanner;
};

/* Takes *@socket, which leads to a holder. NULL if memory runs out. */
struct sbx_attachment *attachment_new(int *socket);
/* Fails unless standard input and output are terminals. */
int attachment_check_terminal(struct sbx_error *err);
