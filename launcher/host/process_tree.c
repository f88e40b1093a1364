/* Walking a tree of processes by the kernel's lists of children, and killing it. */
#include "launcher/host/process_tree.h"

#include <signal.h>

#include "common/file.h"
#include "common/text.h"

enum {
	/* The kernel has no more pids. A walk that gets further is chasing forks. */
	LARGEST_TREE = 1 << 22,
	MOST_FRESH_ROUNDS = 100,
};

static int unless_gone(int r)
{
	return r == -ENOENT || r == -ESRCH ? 0 : r;
}

static int list_children_of_thread(int proc_fd, const char *tasks, const char *thread,
				   struct strv *out)
{
	_cleanup_free_ char *path = text_format("%s/%s/children", tasks, thread);
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = path ? read_file_at(proc_fd, path, SIZE_MAX, &text) : -ENOMEM;
	return r < 0 || text.size == 0 ? unless_gone(r) : strv_split(out, text.data, ' ');
}

int process_list_children(int proc_fd, const char *process, struct strv *out)
{
	_cleanup_free_ char *tasks = text_format("%s/task", process);
	_cleanup_strv_ struct strv threads = { 0 }, children = { 0 };

	int r = tasks ? unless_gone(list_names_at(proc_fd, tasks, &threads)) : -ENOMEM;
	for (size_t i = 0; r >= 0 && i < threads.count; i++)
		r = list_children_of_thread(proc_fd, tasks, threads.items[i], &children);

	/* A thread that ends leaves its children to another, so one can be listed twice. */
	strv_sort_unique(&children);
	for (size_t i = 0; r >= 0 && i < children.count; i++)
		r = strv_add(out, children.items[i]);
	return r < 0 ? r : 0;
}

int process_tree_list(struct process_tree tree, struct strv *out)
{
	if (tree.proc_fd < 0)
		return -EBADF;

	_cleanup_free_ char *root = text_format("%d", (int)tree.root);
	int r = root ? process_list_children(tree.proc_fd, root, out) : -ENOMEM;
	for (size_t i = 0; r == 0 && i < out->count; i++)
		r = i < LARGEST_TREE ? process_list_children(tree.proc_fd, out->items[i], out)
				     : -EAGAIN;
	return r;
}

/* A signal to a group reaches even a child that is being forked. No group spans two sessions. */
static void kill_with_group(pid_t pid)
{
	pid_t group = getpgid(pid);

	if (group > 1 && group != getpgrp())
		kill(-group, SIGKILL);
	kill(pid, SIGKILL);
}

/* Both lists are sorted. */
static bool has_more_than(const struct strv *list, const struct strv *other)
{
	size_t at = 0;

	STRV_FOREACH(item, list) {
		while (at < other->count && strcmp(other->items[at], item) < 0)
			at++;
		if (at == other->count || !streq(other->items[at], item))
			return true;
	}
	return false;
}

int process_tree_kill(struct process_tree tree, struct tree_kill *state)
{
	struct strv found = { 0 };

	int r = process_tree_list(tree, &found);
	STRV_FOREACH(process, &found) {
		long pid = strtol(process, NULL, 10);

		if (pid > 1)
			kill_with_group((pid_t)pid);
	}

	strv_sort(&found);
	bool fresh = has_more_than(&found, &state->killed);
	strv_clear(&state->killed);
	state->killed = found;
	state->fresh_rounds += fresh;
	return r < 0 ? r : state->fresh_rounds > MOST_FRESH_ROUNDS ? -EAGAIN : fresh;
}

void tree_kill_clear(struct tree_kill *state)
{
	strv_clear(&state->killed);
	state->fresh_rounds = 0;
}
