/* A packet is a header in the machine's byte order, and then its bytes. */
#include "launcher/ipc/session.h"

#include <string.h>

#include "common/error.h"
#include "common/platform.h"

enum {
	READ_SIZE = 64 << 10,
	PACKET_MAX_SIZE = 64 << 20,
};

struct header {
	uint32_t kind;
	uint32_t size;
};

void channel_open(struct channel *channel, int fd)
{
	*channel = (struct channel){ .fd = fd };
	fcntl(fd, F_SETFL, O_NONBLOCK);
}

void channel_close(struct channel *channel)
{
	closep(&channel->fd);
	buffer_clear(&channel->in);
	buffer_clear(&channel->out);
	channel->taken = channel->sent = 0;
}

/* Drops the first *@used bytes, once that costs no more than using them did. */
static void drop_used(struct buffer *buffer, size_t *used)
{
	size_t left = buffer->size - *used;

	if (*used == 0 || *used < left)
		return;
	buffer_consume(buffer, *used);
	*used = 0;
}

void channel_put(struct channel *channel, enum packet_kind kind, const void *data, size_t size)
{
	if (channel->fd < 0)
		return;
	buffer_append(&channel->out, &(struct header){ kind, (uint32_t)size },
		      sizeof(struct header));
	if (size > 0)
		buffer_append(&channel->out, data, size);
}

int channel_flush(struct channel *channel)
{
	if (channel->out.failed)
		return -ENOMEM;
	if (channel_backlog(channel) == 0)
		return 0;

	struct iovec rest = { channel->out.data + channel->sent, channel_backlog(channel) };
	ssize_t n = socket_send_message(channel->fd,
					&(struct msghdr){ .msg_iov = &rest, .msg_iovlen = 1 });
	if (n < 0)
		return n == -EAGAIN || n == -EINTR ? 0 : (int)n;
	channel->sent += (size_t)n;
	drop_used(&channel->out, &channel->sent);
	return 1;
}

int channel_fill(struct channel *channel)
{
	struct buffer *in = &channel->in;

	drop_used(in, &channel->taken);
	if (in->size - channel->taken > PACKET_MAX_SIZE)
		return -E2BIG;
	if (buffer_reserve(in, READ_SIZE) < 0)
		return -ENOMEM;

	ssize_t n = read(channel->fd, in->data + in->size, READ_SIZE);
	if (n < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : negative_errno();
	in->size += (size_t)n;
	in->data[in->size] = '\0';
	return n == 0 ? -EPIPE : 0;
}

bool channel_next(struct channel *channel, struct packet *ret)
{
	size_t left = channel->in.size - channel->taken;
	struct header header;

	if (left < sizeof(header))
		return false;

	const char *start = channel->in.data + channel->taken;
	memcpy(&header, start, sizeof(header));
	if (left - sizeof(header) < header.size)
		return false;

	*ret = (struct packet){ header.kind, start + sizeof(header), header.size };
	channel->taken += sizeof(header) + header.size;
	return true;
}
