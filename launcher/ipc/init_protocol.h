/*
 * What a supervisor and its command's init say to each other, in frames on one socket. init is
 * static and runs in any image, so this is plain structures and no JSON.
 *
 *   init: READY     with its pid, and descriptors of itself and its /proc where the system has them
 *   supervisor: struct init_start, its strings, and a descriptor for each stream but a terminal
 *   init: CONFINED  with the terminal's master and the filter's listener, as its value says
 *         or FAILED
 *   supervisor: GO  once it has sealed the sandbox, which it does meanwhile
 *   init: STARTED   with the command's pid
 *   supervisor: SIGNAL or KILL, any number; hanging up is KILL
 *   init: STOPPED, any number
 *   init: LINGERS, if the command has ended by itself and what it left running may go on
 *   init: EXITED once every process is gone
 *
 * Where commands share a process table, the supervisor first connects to its pid 1, which is
 * `sbx-init --table`.
 *
 *   pid 1: READY       with the table's pid namespace, and its user namespace if it has one
 *   supervisor: READY  with init's two descriptors, before the command starts
 *   supervisor: hangs up, at least for writing
 *   pid 1: hangs up, once it has killed that init and no process is left without an init
 */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "common/frame.h"

enum {
	INIT_CONTROL_FD = 3, /* unless an argument names a socket to connect to */
	INIT_MAX_NAMED_FDS = 8,
};

#define INIT_TABLE "--table"

enum {
	TABLE_FD_LISTENER = 3,
	TABLE_FD_KEEPER, /* each end hangs up when its process dies */
	TABLE_FD_PID_NS,
	TABLE_FD_USER_NS, /* may be closed */
	TABLE_FD_COUNT,
};

enum init_note_type {
	INIT_READY,
	INIT_CONFINED, /* value: enum init_confined_fds */
	INIT_FAILED,   /* value: a negative errno; a line of text follows the note */
	INIT_STOPPED,
	INIT_EXITED, /* value: the wait status */
	INIT_GO,
	INIT_SIGNAL, /* value: the signal */
	INIT_KILL,
	INIT_STARTED, /* value: the pid */
	INIT_LINGERS, /* value: the wait status */
};

enum init_confined_fds {
	INIT_SENT_TERMINAL = 1 << 0,
	INIT_SENT_LISTENER = 1 << 1,
};

struct init_note {
	uint32_t type;
	int32_t value;
	/* The rest is for INIT_LINGERS and INIT_EXITED. */
	uint64_t cpu_ms;
	uint32_t left_count; /* of the processes that the command left running */
	char left_name[16];  /* of one of them, which chose it; may be empty */
};

enum init_flags {
	INIT_CONFINE = 1 << 0, /* off for a provider that isolates nothing */
	INIT_NESTED = 1 << 1,
	INIT_COUNT_FORKS = 1 << 2,
	INIT_HOST_NETWORK = 1 << 3,
	INIT_TAKE_IDS = 1 << 4, /* if init starts as root, that is the caller in disguise */
	INIT_LINGER = 1 << 5,
	/* After its last note, init waits for the hang-up: systemd removes an empty cgroup. */
	INIT_STAY = 1 << 6,
};

/* Followed by strings that each end in a NUL: the directory, then the three lists. */
struct init_start {
	uint32_t flags;
	uint32_t terminal_streams; /* bit N: descriptor N is the terminal */
	uint32_t umask;
	uint32_t uid; /* the caller's */
	uint32_t gid;
	uint32_t argument_count;
	uint32_t variable_count;
	uint32_t socket_dir_count; /* where the command may connect to sockets that others made */
	uint64_t file_size_limit;  /* 0: none */
	/* The numbers for the descriptors that follow the streams'. 0 in an unused entry. */
	int32_t named_fds[INIT_MAX_NAMED_FDS];
	struct winsize window;
	struct termios settings;
};

static inline int init_note_send(int socket, enum init_note_type type, int32_t value,
				 const int *fds, size_t fd_count)
{
	const struct init_note note = { .type = type, .value = value };

	return frame_send(socket, &note, sizeof(note), fds, fd_count);
}
