/* --gpu: the GPU's device nodes, and the parts of /sys through which its libraries find them. */
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/plan/provider/machine.h"

/* NVIDIA's, the kernel's own, AMD's for compute, and WSL's. */
CONSTANT_STRV(device_patterns, "/dev/nvidia*", "/dev/nvidia-caps/*", "/dev/dri/*", "/dev/kfd",
	      "/dev/dxg");

/* Each leads to a device's directory, which holds its ids, its driver and its DRM nodes. */
CONSTANT_STRV(pci_patterns, "/sys/class/drm/card*/device", "/sys/class/drm/renderD*/device",
	      "/sys/bus/pci/drivers/nvidia/*:*");

CONSTANT_STRV(driver_patterns, "/sys/class/drm", "/sys/class/kfd/kfd", "/sys/module/amdgpu",
	      "/sys/module/i915", "/sys/module/nvidia*", "/sys/module/xe", "/run/opengl-driver");

/* A scheduler, or the user, chooses among several GPUs with these. */
static const char *const choosing_variables[] = {
	"CUDA_DEVICE_ORDER",	"CUDA_VISIBLE_DEVICES", "DRI_PRIME", "HIP_VISIBLE_DEVICES",
	"ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",	NULL,
};

/* Root could map a card's memory through the files that only it may read. */
static void show_public(struct mount_planner *planner, const char *path)
{
	_cleanup_free_ char *resolved = resolve_and_show_links(planner, path);

	if (resolved && !planner_shows(planner, resolved))
		show_masked(planner, MOUNT_PUBLIC, resolved, resolved);
}

static void list_all(struct mount_planner *planner, const struct strv *patterns, struct strv *out)
{
	STRV_FOREACH(pattern, patterns)
		list_matches(planner, pattern, out);
}

/* Libraries also come to a device by its address on the bus. */
static void show_pci_device(struct mount_planner *planner, const char *path)
{
	_cleanup_free_ char *device = realpath(path, NULL);
	if (!device)
		return;

	_cleanup_free_ char *on_bus = path_join("/sys/bus/pci/devices", path_basename(device));
	planner->mounts->failed |= !on_bus;
	show_public(planner, device);
	show_public(planner, path);
	if (on_bus)
		show_public(planner, on_bus);
}

/* libdrm goes from a node's numbers to its device, by a link such as /sys/dev/char/226:128. */
static void show_number_links(struct mount_planner *planner)
{
	_cleanup_strv_ struct strv links = { 0 };

	list_matches(planner, "/sys/dev/char/226:*", &links);
	STRV_FOREACH(link, &links)
		show_public(planner, link);
}

int show_gpu(struct mount_planner *planner, struct strv *env, struct sbx_error *err)
{
	_cleanup_strv_ struct strv nodes = { 0 }, devices = { 0 }, drivers = { 0 };
	struct stat status;
	bool found = false;

	list_all(planner, &device_patterns, &nodes);
	STRV_FOREACH(node, &nodes)
		if (lstat(node, &status) == 0 && S_ISCHR(status.st_mode)) {
			mount_list_add(planner->mounts, MOUNT_WRITE, node, node);
			found = true;
		}
	if (planner->mounts->failed)
		return error_oom(err);
	if (!found)
		return error_set(err, -ENODEV,
				 "--gpu: this machine has no GPU device (/dev/nvidia*, /dev/dri or "
				 "/dev/kfd); load its driver, or leave out --gpu");

	list_all(planner, &driver_patterns, &drivers);
	STRV_FOREACH(path, &drivers)
		show_public(planner, path);
	list_all(planner, &pci_patterns, &devices);
	STRV_FOREACH(path, &devices)
		show_pci_device(planner, path);
	show_number_links(planner);
	pass_variables(choosing_variables, env);
	return 0;
}
