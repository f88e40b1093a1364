/* Removing launch directories, and the containers that they stand for. */
#include "launcher/state/containers.h"

#include "common/file.h"
#include "common/json.h"
#include "common/path.h"
#include "common/spawn.h"
#include "common/subtree.h"
#include "common/text.h"

static void run_clean_up(int sandbox_dir_fd, const char *name)
{
	_cleanup_free_ char *path = path_join(name, LAUNCH_CLEAN_UP);
	_cleanup_strv_ struct strv argv = { 0 }, env = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	if (!path || read_file_at(sandbox_dir_fd, path, 1 << 20, &text) < 0)
		return;

	_cleanup_json_ json_t *command = json_loadb(text.data, text.size, 0, NULL);
	if (json_read_bytes_list(json_object_get(command, "argv"), &argv) < 0 || argv.count == 0 ||
	    json_read_bytes_list(json_object_get(command, "env"), &env) < 0)
		return;

	/* It fails if the container has removed itself, as it mostly has. */
	spawn_capture((struct spawn){ strv_items(&argv), strv_items(&env), .cwd = "/" }, -1, NULL);
}

void container_remove_launch(int sandbox_dir_fd, const char *name, bool force)
{
	if (force)
		run_clean_up(sandbox_dir_fd, name);
	subtree_remove(sandbox_dir_fd, name, NULL);
}

void container_remove_leftovers(int sandbox_dir_fd)
{
	_cleanup_strv_ struct strv names = { 0 };

	list_names_at(sandbox_dir_fd, ".", &names);
	STRV_FOREACH(name, &names)
		if (text_after(name, LAUNCH_DIR_PREFIX))
			container_remove_launch(sandbox_dir_fd, name, true);
}
