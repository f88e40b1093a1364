/* What makes a command's root look like an ordinary machine. */
#pragma once

#include "launcher/plan/launch.h"
#include "launcher/plan/provider/show.h"

/* Call it once the home, the system directories and the policy's paths are in the list. */
int show_machine(struct mount_planner *planner, struct launch *launch, struct sbx_error *err);
