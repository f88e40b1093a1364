/* Where a sandbox keeps what it has written to overlays. See docs/format.md. */
#pragma once

#include "launcher/state/sandbox.h"

/* In a sandbox's directory. They are apart, so that the caches alone can be taken away. */
#define SANDBOX_OVERLAYS "overlays"
#define SANDBOX_CACHES "caches"

/* In each of those, what commands wrote. The rest of it is made anew as needed. */
#define OVERLAY_WRITTEN "written"

/* In the state directory: always empty, except in the mount namespace of a keeper. */
#define STATE_OVERLAY_MOUNTS "overlay-mounts"

/* Gives @spec a copy of what the stopped @source has written. 0 or a negative errno. */
int overlays_copy(const struct sandbox_spec *source, const struct sandbox_spec *spec);
