/* Ending the FUSE connection of a keeper that was killed. */
#pragma once

/*
 * A connection ends with its keeper's last thread. That one may be telling the kernel of a host
 * edit, and waiting there, past any signal, for a lock that a request to the dead keeper holds.
 * This fails every request to the mount whose root is @root_fd, and so frees both.
 */
void workspace_abort(int root_fd);
