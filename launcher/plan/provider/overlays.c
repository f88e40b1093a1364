#include "launcher/plan/provider/overlays.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/host/masks.h"
#include "launcher/host/mount_table.h"

/* The state of one show_overlay(). */
struct planned_overlay {
	const struct mount_planner *planner;
	enum mount_kind kind;
	struct strv *copies;
};

static bool must_be_copied(const struct mount_planner *planner, const char *directory)
{
	return path_holds_any(directory, &planner->masks) ||
	       path_holds_any(directory, &planner->host_mounts);
}

static void copy_directory(const struct planned_overlay *overlay, const char *source,
			   const char *dest);

static void add_entry(const struct planned_overlay *overlay, const char *source, const char *dest)
{
	const struct mount_planner *planner = overlay->planner;
	struct stat status;

	if (masks_cover(&planner->masks, source) || strv_contains(&planner->reserved, dest) ||
	    lstat(source, &status) < 0)
		return;

	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
		strv_add(overlay->copies, source);
	else if (S_ISDIR(status.st_mode) && must_be_copied(planner, source))
		copy_directory(overlay, source, dest);
	else if (S_ISDIR(status.st_mode))
		mount_list_add(planner->mounts, overlay->kind, source, dest);
}

static void copy_directory(const struct planned_overlay *overlay, const char *source,
			   const char *dest)
{
	_cleanup_strv_ struct strv names = { 0 };

	strv_add(overlay->copies, source);
	overlay->copies->failed |= list_names_at(AT_FDCWD, source, &names) == -ENOMEM;

	STRV_FOREACH(name, &names) {
		_cleanup_free_ char *path = path_join(source, name);
		_cleanup_free_ char *inside = path_join(dest, name);

		if (path && inside)
			add_entry(overlay, path, inside);
		else
			overlay->copies->failed = true;
	}
}

int show_overlay(struct mount_planner *planner, struct launch *launch, enum mount_kind kind,
		 const char *source, const char *dest, struct sbx_error *err)
{
	const struct planned_overlay overlay = { planner, kind,
						 kind == MOUNT_CACHE ? &launch->cache_copies
								     : &launch->overlay_copies };
	struct stat status;

	int r = planner->host_mounts.count > 0 ? 0 : mount_table_read(&planner->host_mounts);
	if (r < 0)
		return error_errno(err, r, "cannot list the host's mounts");
	if (lstat(source, &status) < 0)
		return error_errno(err, negative_errno(), "cannot show '%s'", source);

	_cleanup_free_ char *parent = path_dirname(source);
	if (!parent)
		return error_oom(err);

	mount_list_add(planner->mounts, kind, source, dest);
	if (S_ISDIR(status.st_mode) && must_be_copied(planner, source))
		copy_directory(&overlay, source, dest);
	/* A file is taken from an overlay of its directory, where there can be one. */
	if (!S_ISDIR(status.st_mode) && path_holds_any(parent, &planner->host_mounts))
		strv_add(overlay.copies, source);
	return overlay.copies->failed ? error_oom(err) : 0;
}
