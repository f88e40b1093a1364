/*
 * select() serves every device, but cannot tell a hang-up from data. So it does the waiting only
 * where poll() has refused a device, and poll() still has the last word on all that it serves.
 */
#define _DARWIN_UNLIMITED_SELECT /* descriptors from FD_SETSIZE on */

#include "common/poll_darwin.h"

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/select.h>

#undef poll

enum {
	WORD_BITS = 32,
};

/* An fd_set is an array of words, of which select() reads as many as it needs. */
struct sets {
	uint32_t *readable, *writable;
};

static uint32_t bit_of(int fd)
{
	return UINT32_C(1) << (fd % WORD_BITS);
}

static bool is_refused(const struct pollfd *entry)
{
	return (entry->revents & POLLNVAL) && fcntl(entry->fd, F_GETFD) >= 0;
}

static void add_wanted(struct sets sets, const struct pollfd *entry)
{
	if (entry->fd < 0 || ((entry->revents & POLLNVAL) && !is_refused(entry)))
		return;
	if (entry->events & POLLIN)
		sets.readable[entry->fd / WORD_BITS] |= bit_of(entry->fd);
	if (entry->events & POLLOUT)
		sets.writable[entry->fd / WORD_BITS] |= bit_of(entry->fd);
}

static short selected_events(struct sets sets, const struct pollfd *entry)
{
	if (entry->fd < 0)
		return 0;

	bool readable = sets.readable[entry->fd / WORD_BITS] & bit_of(entry->fd);
	bool writable = sets.writable[entry->fd / WORD_BITS] & bit_of(entry->fd);
	return (short)(entry->events & ((readable ? POLLIN : 0) | (writable ? POLLOUT : 0)));
}

static int select_then_poll(struct pollfd *fds, unsigned count, int timeout_ms, int fd_limit,
			    struct sets sets)
{
	struct timeval timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000 };
	int ready = 0;

	for (unsigned i = 0; i < count; i++) {
		add_wanted(sets, &fds[i]);
		/* Callers read revents after EINTR too. */
		fds[i].revents = 0;
	}
	if (select(fd_limit, (fd_set *)sets.readable, (fd_set *)sets.writable, NULL,
		   timeout_ms < 0 ? NULL : &timeout) < 0 ||
	    poll(fds, count, 0) < 0)
		return -1;

	for (unsigned i = 0; i < count; i++) {
		if (!fds[i].revents || is_refused(&fds[i]))
			fds[i].revents = selected_events(sets, &fds[i]);
		ready += fds[i].revents != 0;
	}
	return ready;
}

int poll_with_devices(struct pollfd *fds, unsigned count, int timeout_ms)
{
	int refused = 0, fd_limit = 0;

	/* A refusal comes at once, so the whole timeout is left after it. */
	int ready = poll(fds, count, timeout_ms);
	for (unsigned i = 0; ready > 0 && i < count; i++) {
		refused += is_refused(&fds[i]);
		if (fds[i].fd >= fd_limit)
			fd_limit = fds[i].fd + 1;
	}
	if (refused == 0)
		return ready;

	size_t set_words =
		(size_t)fd_limit / FD_SETSIZE * (FD_SETSIZE / WORD_BITS) + FD_SETSIZE / WORD_BITS;
	uint32_t *words = calloc(2 * set_words, sizeof(*words));
	if (!words)
		return -1;

	ready = select_then_poll(fds, count, ready > refused ? 0 : timeout_ms, fd_limit,
				 (struct sets){ words, words + set_words });
	free(words);
	return ready;
}
