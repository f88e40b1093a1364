/* A user namespace with one user and one group. */
#pragma once

#include <sys/types.h>

struct ids {
	uid_t uid;
	gid_t gid;
};

/* Once the process is in a new one: makes @outside, the ids that it had, appear as @inside. */
int id_map_own(struct ids inside, struct ids outside);
