/* A poll() that also serves devices. */
#pragma once

struct pollfd;

/* A device that the system's poll() refuses has no POLLHUP: at its end it is only readable. */
int poll_with_devices(struct pollfd *fds, unsigned count, int timeout_ms);
