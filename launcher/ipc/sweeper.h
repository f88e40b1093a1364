/* Starting sbx-sweeper. */
#pragma once

/* Starts a sweep that nobody waits for. A failure is ignored: the next start tries again. */
void sweeper_start(const char *state_dir);
