/* What to do when this machine lacks something that a sandbox needs. Each is one static line. */
#pragma once

#define CURE_BWRAP "install bubblewrap 0.6 or newer (apt install bubblewrap)"

/* For a failure to make a user namespace, or to use its capabilities. Looks for the reason. */
const char *cure_namespaces(void);
/* Why a command could not make namespaces of its own. */
const char *cure_nesting(void);

/* For a failure, with the negative errno @code, to open /dev/fuse. */
const char *cure_fuse_device(int code);

/* For a failure to mount a new /proc. */
const char *cure_proc(void);
