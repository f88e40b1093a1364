/* Starting sbx-sweeper. */
#pragma once

/* Starts a sweep that nobody waits for. A failure is ignored: the next start tries again. */
void sweeper_start(const char *state_dir);

/* In place of the state directory's path, which it then gets as SWEEPER_FD_STATE. */
#define SWEEPER_ONLY_REMOVED "--removed"
enum {
	SWEEPER_FD_STATE = 3,
};

/* Has only removed_delete_all() done in that way, which costs far less than a sweep. */
void sweeper_delete_removed(int state_fd);
