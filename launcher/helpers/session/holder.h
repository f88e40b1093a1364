/* sbx-session, the holder of a session's terminal. launcher/ipc/session.h has the picture. */
#pragma once

#include <sys/ioctl.h>

#include "common/terminal_modes.h"
#include "launcher/ipc/session.h"

enum {
	/* Past this many bytes in a queue, its source is left unread. */
	QUEUE_SIZE = 64 << 10,
};

/* Whether the attached terminal is up to date with the session's screen. */
enum view {
	VIEW_NONE,    /* nobody is attached, or its size has not come yet */
	VIEW_STALE,   /* it gets no output, and a picture once it has taken all that was sent */
	VIEW_DRAWING, /* the emulator is making that picture */
	VIEW_LIVE,
	VIEW_DONE, /* the exit status is on its way */
};

enum stage {
	STAGE_RUNNING,
	STAGE_ENDED,	/* the command has ended, and the program has more to do */
	STAGE_FINISHED, /* only the exit status is left */
};

struct holder {
	int master;
	bool master_drained; /* no process has the other end any more */
	struct winsize window;
	struct buffer typed;
	struct terminal_modes modes; /* kept here too, so that they outlast an emulator */
	struct escape_scanner scanner;

	int control;
	enum stage stage;
	bool program_waits; /* for somebody to attach */
	int status;	    /* -1 if the program has told none */

	/* These are set once the program has published the session. */
	unsigned number;
	int record, listener;
	char *sandbox_dir;
	int sandbox_fd;	    /* follows that directory into the trash */
	struct buffer name; /* the body of PACKET_NAME */

	struct channel attachment;
	enum view view;
	uint64_t attachment_moved_ms; /* when it last took something, or had nothing to take */

	struct channel emulator;
	pid_t emulator_pid;
	bool picture_asked;
	uint64_t emulator_moved_ms;
};

/* Queues a packet for the emulator, and starts one if none runs. */
void emulator_put(struct holder *holder, enum packet_kind kind, const void *data, size_t size);
/* Leads from VIEW_STALE to VIEW_LIVE. */
void emulator_ask_for_picture(struct holder *holder);
void emulator_serve(struct holder *holder, bool readable);
/* Whether the program's output has to wait for it. */
bool emulator_is_behind(const struct holder *holder);
void emulator_stop(struct holder *holder);

/* Passes one piece of the program's output on. False if there was none. */
bool program_read(struct holder *holder);
void program_write(struct holder *holder);
void program_serve_control(struct holder *holder);
/* Lets a program that waits go on, if somebody is there to see it. */
void program_release(struct holder *holder);
