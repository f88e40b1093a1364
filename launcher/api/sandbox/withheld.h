/* Telling the user what a sandbox loses when it gets a way out. */
#pragma once

#include "launcher/state/sandbox.h"

/* For a @sandbox that was closed until now. */
void announce_withheld(const struct sbx_sandbox *sandbox, bool had_caches);
