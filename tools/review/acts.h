/* The keys that write: to the base, the workspace or the policy. Each asks first. */
#pragma once

#include "tools/review/screen.h"

/* These two take what is chosen; if nothing is, what is under the cursor. */
key_fn act_apply, act_drop;
key_fn act_undo, act_roll_back, act_allow;
