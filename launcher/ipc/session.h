/*
 * The processes of a session, and what they say to each other.
 *
 *   attachment <-> holder (sbx-session) <-> emulator (sbx-screen)
 *                     | pty, control
 *                  program (such as `sbxctl run`)
 *
 * The holder has the master of a pty, on which the program runs as on any terminal. It passes the
 * output on unchanged to the one attachment, if there is one, and to the emulator, which can draw
 * it again. Only the attachment has the user's terminal.
 */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "common/buffer.h"

/* The descriptors that the helpers start with. */
enum {
	EMULATOR_FD_HOLDER = 0,
	HOLDER_FD_MASTER = 3,
	HOLDER_FD_CONTROL,
	HOLDER_FD_ATTACHMENT,
};

/*
 * The control socket carries messages (common/message.h) from the program:
 *   {"op": "publish", "number", "label", "dir"}   with the record, listener and dir; answered
 *   {"op": "wait"}                                answered once somebody is attached
 *   {"op": "finish", "status"}
 */

enum packet_kind {
	PACKET_KEYS,	/* to the holder: input for the program */
	PACKET_SIZE,	/* struct winsize. An attachment's first asks for a picture */
	PACKET_OUTPUT,	/* from the holder */
	PACKET_UNSEEN,	/* output that no terminal gets, so the emulator answers its queries */
	PACKET_PICTURE, /* empty, to the emulator; back and on, what draws the screen anew */
	PACKET_ENDED,	/* to the emulator: the command has ended */
	PACKET_NAME,	/* to the attachment: the number as a uint32_t, then the sandbox's label */
	PACKET_TAKEN,	/* to the attachment: another has taken its place */
	PACKET_STATUS,	/* to the attachment: one byte, or none if the program died */
};

struct packet {
	enum packet_kind kind;
	const char *data; /* valid until the next channel_fill() */
	size_t size;
};

/* Packets on a stream socket, queued both ways so that a peer that has stopped holds nobody up. */
struct channel {
	int fd; /* -1 if it is closed */
	struct buffer in, out;
	size_t taken, sent; /* of those */
};

/* Takes @fd, and stops it from blocking. */
void channel_open(struct channel *channel, int fd);
void channel_close(struct channel *channel);

/* Queues a packet. channel_flush() reports a failure. */
void channel_put(struct channel *channel, enum packet_kind kind, const void *data, size_t size);
/* Sends what the socket takes. Returns whether that was anything, or a negative errno. */
int channel_flush(struct channel *channel);
/* Reads what has come. -EPIPE once the peer is gone. */
int channel_fill(struct channel *channel);
bool channel_next(struct channel *channel, struct packet *ret);

static inline size_t channel_backlog(const struct channel *channel)
{
	return channel->out.size - channel->sent;
}

static inline struct pollfd channel_wanted(const struct channel *channel, bool input)
{
	return (struct pollfd){
		.fd = channel->fd,
		.events = (short)((input ? POLLIN : 0) | (channel_backlog(channel) ? POLLOUT : 0)),
	};
}
