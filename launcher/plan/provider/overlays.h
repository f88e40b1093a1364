/* Planning the host paths that a command may write without changing them. */
#pragma once

#include "launcher/plan/launch.h"
#include "launcher/plan/provider/show.h"

/*
 * Adds the resolved @source at @dest, as a MOUNT_OVERLAY or a MOUNT_CACHE.
 *
 * The kernel's overlay can leave out no name, and shows no mount below its directory. So a
 * directory that could hold a masked name or does hold a mount, at any depth, is never shown
 * itself. The sandbox gets a copy of it with its unmasked files, and each subdirectory is planned
 * in turn.
 */
int show_overlay(struct mount_planner *planner, struct launch *launch, enum mount_kind kind,
		 const char *source, const char *dest, struct sbx_error *err);

/* Adds the host's package caches, and the variables that lead their tools to them. */
int show_caches(struct mount_planner *planner, struct launch *launch, struct sbx_error *err);
