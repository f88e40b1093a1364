/* sbx-sweeper STATE_DIR: one sweep, in a process that nobody has to wait for. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/text.h"
#include "launcher/ipc/sweeper.h"
#include "launcher/state/removed.h"
#include "sbx.h"

enum {
	NICENESS = 10,
};

int main(int argc, char **argv)
{
	struct sbx *sbx = NULL;

	if (argc != 2) {
		(void)fputs("sbx-sweeper is started by sbx itself; use `sbxctl sweep`\n", stderr);
		return 2;
	}

	setpriority(PRIO_PROCESS, 0, NICENESS);

	if (streq(argv[1], SWEEPER_ONLY_REMOVED)) {
		removed_delete_all(SWEEPER_FD_STATE);
		return EXIT_SUCCESS;
	}

	/* Opening would bring back a directory that its owner has just removed. */
	int r = access(argv[1], F_OK);
	if (r >= 0)
		r = sbx_open(argv[1], &sbx, NULL);
	if (r >= 0)
		r = sbx_sweep(sbx, 0, 0, NULL, NULL);
	sbx_close(sbx);
	return r == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
