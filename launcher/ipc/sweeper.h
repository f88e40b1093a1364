/* Starting sbx-sweeper. */
#pragma once

#include "launcher/state/sandbox.h"

/* Starts a sweep that nobody waits for, if a quick look finds a reason. */
void sweep_in_background(struct sbx *sbx);
