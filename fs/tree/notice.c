/* Queueing notices for the client's watchers. */
#include "common/path.h"
#include "common/text.h"
#include "fs/tree/internal.h"

enum {
	/* As many as inotify queues by default. Past that, each directory gets one in all. */
	NOTICE_COUNT_MAX = 16384,
	/* The same for a file that the client has never looked at, and so has no stale copy of. */
	UNKNOWN_COUNT_MAX = 1024,
	CONTENT_EVENTS = NOTICE_MODIFIED | NOTICE_ATTRIBUTES | NOTICE_CLOSED,
};

void tree_want_notices(struct tree *tree, bool wanted)
{
	tree->watcher.wants_notices = wanted;
}

void notices_move(struct notices *from, struct notices *to)
{
	if (!from->first)
		return;
	*(to->last ? &to->last->next : &to->first) = from->first;
	to->last = from->last;
	*from = (struct notices){ 0 };
}

void tree_take_notices(struct tree *tree, struct notices *out)
{
	notices_move(&tree->watcher.notices, out);
}

struct notice *notices_pop(struct notices *notices)
{
	struct notice *notice = notices->first;

	if (notice && !(notices->first = TAKE_PTR(notice->next)))
		notices->last = NULL;
	return notice;
}

void notice_begin(const struct notice *notice)
{
	if (notice->overflowed)
		notice->overflowed->flags &= (uint16_t)~NODE_OVERFLOWED;
}

void notice_free(struct tree *tree, struct notice *notice)
{
	notice_begin(notice);
	node_put(tree, notice->overflowed, 1);
	node_put(tree, notice->name.former, 1);
	node_put(tree, notice->to.former, 1);
	free(notice->name.path);
	free(notice->to.path);
	free(notice);
	tree->watcher.notice_count--;
}

static bool name_fill(struct notice_name *name, const char *path, struct node *former)
{
	name->path = strdup(path);
	if (name->path && former) {
		name->former = former;
		former->flags |= NODE_NOTICED;
		node_hold(former);
	}
	return name->path != NULL;
}

static struct notice *append(struct tree *tree, const char *path, struct node *former,
			     unsigned events, bool is_directory)
{
	struct notice *notice = calloc(1, sizeof(*notice));

	if (!notice || !name_fill(&notice->name, path, former)) {
		free(notice);
		return NULL;
	}
	notice->events = events;
	notice->is_directory = is_directory;
	notices_move(&(struct notices){ notice, notice }, &tree->watcher.notices);
	tree->watcher.notice_count++;
	return notice;
}

/* An event on the directory itself makes most watchers list it again. */
static void note_overflow(struct tree *tree, struct node *directory)
{
	_cleanup_free_ char *path = NULL;

	if ((directory->flags & NODE_OVERFLOWED) || node_path(tree, directory, &path) < 0)
		return;

	struct notice *notice = append(tree, path ? path : "", NULL, NOTICE_ATTRIBUTES, true);
	if (notice) {
		notice->overflowed = directory;
		directory->flags |= NODE_OVERFLOWED;
		node_hold(directory);
	}
}

/* Whether the host's change of this name shows through what the sandbox has made of it. */
static bool host_change_shows(struct tree *tree, struct path_info *info, unsigned events)
{
	if (!info->inode) {
		const struct original_record *original =
			info->has_implied ? original_at(tree, info->implied.data) : NULL;

		return !original || !(original->flags & ORIGINAL_COVERED);
	}
	if (!inode_has(info->inode, INODE_BORROWED | INODE_INHERITED) || info_is_moved(info))
		return false;
	return !(events & NOTICE_REMOVED) || info_stat(tree, info) == -ENOENT;
}

/* Joins @change to the @last notice, if that is of the same file. */
static bool join(struct notice *last, const struct noticed_change *change, const char *path)
{
	if (change->cookie && last->cookie == change->cookie && change->events == NOTICE_CREATED &&
	    name_fill(&last->to, path, change->former)) {
		last->events = NOTICE_RENAMED;
		last->cookie = 0;
		return true;
	}
	if ((change->events & ~CONTENT_EVENTS) || last->to.path || !streq(last->name.path, path))
		return false;
	last->events |= change->events;
	return true;
}

void notice_add(struct tree *tree, const struct noticed_change *change)
{
	_cleanup_info_ struct path_info parent = { 0 }, info = { 0 };
	struct watcher *watcher = &tree->watcher;
	unsigned events = change->events;

	if (!watcher->wants_notices || !events)
		return;

	bool is_known = change->former || node_find(tree, change->directory, change->name);
	if (watcher->notice_count >= (is_known ? NOTICE_COUNT_MAX : UNKNOWN_COUNT_MAX)) {
		note_overflow(tree, change->directory);
		return;
	}

	/* Replaying a name unmounts what is mounted on it, so pinned paths are left out. */
	if (info_of_node(tree, change->directory, &parent) < 0 || parent.removed ||
	    info_of_child(tree, &parent, change->name, &info) < 0 ||
	    (info_verdict(tree, &info, change->is_directory).traits &
	     (PATH_HIDDEN | PATH_PINNED)) ||
	    (change->by_host && !host_change_shows(tree, &info, events)))
		return;
	if (watcher->notices.last && join(watcher->notices.last, change, info.path.data))
		return;

	/* A file that was renamed from out of sight is new here, and may have replaced one. */
	if (change->cookie && events == NOTICE_CREATED)
		events |= (change->former ? NOTICE_REMOVED : 0) |
			  (change->is_directory ? 0 : NOTICE_MODIFIED | NOTICE_CLOSED);

	struct notice *notice =
		append(tree, info.path.data, events & NOTICE_REMOVED ? change->former : NULL,
		       events, change->is_directory);
	if (notice && events == NOTICE_REMOVED)
		notice->cookie = change->cookie;
}

void notice_edit(struct tree *tree, struct node *directory, const char *name, mode_t before,
		 mode_t after, struct node *former)
{
	bool stays = before == after && !former;
	unsigned events = (stays ? 0 : NOTICE_CREATED) |
			  (S_ISDIR(after) ? 0 : NOTICE_MODIFIED | NOTICE_CLOSED);

	if (before && !stays)
		notice_add(tree, &(struct noticed_change){ directory, name, NOTICE_REMOVED,
							   .is_directory = S_ISDIR(before),
							   .former = former });
	if (after)
		notice_add(tree, &(struct noticed_change){ directory, name, events,
							   .is_directory = S_ISDIR(after) });
}

void notice_node_changed(struct tree *tree, const struct node *node)
{
	struct noticed_change change = { .is_directory = S_ISDIR(node->type) };

	change.directory = node_parent(node, &change.name);
	change.events = change.is_directory ? NOTICE_ATTRIBUTES : NOTICE_MODIFIED | NOTICE_CLOSED;
	if (change.directory)
		notice_add(tree, &change);
	else if (node == tree->root && tree->watcher.wants_notices)
		note_overflow(tree, tree->root);
}

bool node_has_child(const struct tree *tree, const struct node *directory, const char *name)
{
	return node_find(tree, directory, name) != NULL;
}

int node_get_stand_in(struct tree *tree, struct node *former, bool is_directory, struct found *ret)
{
	mode_t type = is_directory ? S_IFDIR : S_IFREG;
	struct stat status = { .st_mode = type | 0700, .st_ino = 1 };

	/* The client takes the size for the former file's, which someone may still be reading. */
	bool fits = former && node_has_lost_name(former) && S_ISDIR(former->type) == is_directory &&
		    (is_directory || node_stat(tree, former, &status) == 0);
	struct node *node = fits ? former : node_new_stale(tree, type);
	if (!node)
		return -ENOMEM;

	status.st_nlink = 1;
	status.st_uid = getuid();
	status.st_gid = getgid();
	node_hold(node);
	*ret = (struct found){ node, status };
	return 0;
}
