/* Directories of sandboxes that are gone, and that wait to be deleted. See docs/format.md. */
#pragma once

#define STATE_REMOVED "removed"

/* Moves the sandbox directory @id there. 0 or a negative errno. */
int removed_put(int state_fd, int sandboxes_fd, const char *id);

/* Deletes them all, after anyone who is at it. What fails stays for the next call. */
void removed_delete_all(int state_fd);
