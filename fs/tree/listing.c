/*
 * Listing and walking directories.
 *
 * A directory is listed in the order of its names' hashes, and the hash is the cookie. So a listing
 * can go on from any cookie, whatever came and went meanwhile, with no state for each reader. The
 * sorted names of the last few directories are kept, which makes a long listing linear.
 */
#include "fs/tree/internal.h"

enum {
	COOKIE_SELF = 1,
	COOKIE_PARENT = 2,
};

struct listing {
	const struct node *directory;
	struct strv names;
	size_t count;
	struct listed {
		uint64_t cookie;
		const char *name;
	} * items;
};

static void listing_free(struct listing *listing)
{
	strv_clear(&listing->names);
	free(listing->items);
	free(listing);
}

DEFINE_CLEANUP(struct listing *, listing_free)

static int compare_listed(const void *a, const void *b)
{
	const struct listed *left = a, *right = b;

	if (left->cookie != right->cookie)
		return left->cookie < right->cookie ? -1 : 1;
	return strcmp(left->name, right->name);
}

static int gather_names(struct tree *tree, const struct path_info *directory, struct strv *out)
{
	const char *base_path = info_base_path(directory);

	if (directory->removed)
		return 0;
	for (const struct entry *entry = directory->inode ? directory->inode->children : NULL;
	     entry; entry = entry->next_sibling)
		if (strv_add(out, entry->name) < 0)
			return -ENOMEM;

	int r = base_path ? tree_base_list(tree, base_path, out) : 0;
	return r < 0 ? r : rules_pinned_names(tree->rules, directory->path.data, out);
}

/* Every name that may show in the directory, once. */
static int listing_new(struct tree *tree, const struct path_info *directory, struct listing **ret)
{
	_cleanup_(listing_freep) struct listing *listing = calloc(1, sizeof(*listing));
	if (!listing)
		return -ENOMEM;

	int r = gather_names(tree, directory, &listing->names);
	if (r != 0)
		return r;

	size_t count = listing->names.count;
	struct listed *items = listing->items = calloc(count + 1, sizeof(*items));
	if (!items)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const char *name = listing->names.items[i];
		uint64_t hash = hash_seeded(0, name, strlen(name));

		items[i] = (struct listed){ (hash >> 2) + COOKIE_PARENT + 1, name };
	}

	qsort(items, count, sizeof(*items), compare_listed);
	for (size_t i = 0; i < count; i++)
		if (i == 0 || compare_listed(&items[i], &items[listing->count - 1]) != 0)
			items[listing->count++] = items[i];

	*ret = TAKE_PTR(listing);
	return 0;
}

void listings_drop(struct tree *tree, const struct node *directory)
{
	for (size_t i = 0; i < LISTING_COUNT; i++)
		if (tree->listings[i] && (!directory || tree->listings[i]->directory == directory))
			listing_free(TAKE_PTR(tree->listings[i]));
}

/* A cached listing is no older than any reader's first call, which is all that POSIX asks. */
static int listing_for(struct tree *tree, const struct node *directory,
		       const struct path_info *info, struct listing **ret)
{
	struct listing *listing = NULL;
	size_t at = 0;

	for (size_t i = 0; i < LISTING_COUNT && !listing; i++)
		if (tree->listings[i] && tree->listings[i]->directory == directory)
			listing = TAKE_PTR(tree->listings[i]);
	if (!listing) {
		int r = listing_new(tree, info, &listing);
		if (r != 0)
			return r;
		listing->directory = directory;
	}

	while (at < LISTING_COUNT - 1 && tree->listings[at])
		at++;
	listing_freep(&tree->listings[at]);
	for (; at > 0; at--)
		tree->listings[at] = tree->listings[at - 1];
	*ret = tree->listings[0] = listing;
	return 0;
}

static size_t first_after(const struct listing *listing, uint64_t cookie)
{
	size_t low = 0, high = listing->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (listing->items[middle].cookie <= cookie)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool list_dot(const struct node *node, const char *name, uint64_t cookie,
		     node_entry_fn *each, void *data)
{
	uint64_t ino = node->number ? node->number : node->base_ino;

	/* The C library skips an entry whose number is 0. */
	return each(data, name, cookie,
		    &(struct found){ .status = { .st_mode = S_IFDIR, .st_ino = ino ? ino : 1 } });
}

int node_list(struct tree *tree, struct node *directory, uint64_t cookie, node_entry_fn *each,
	      void *data)
{
	_cleanup_info_ struct path_info info = { 0 };
	struct listing *listing;
	const char *name;

	if (cookie == 0)
		listings_drop(tree, directory);

	int r = info_of_node(tree, directory, &info);
	if (r == 0)
		r = listing_for(tree, directory, &info, &listing);
	if (r != 0)
		return r;

	const struct node *parent = node_parent(directory, &name);
	if (cookie < COOKIE_SELF && !list_dot(directory, ".", COOKIE_SELF, each, data))
		return 0;
	if (cookie < COOKIE_PARENT &&
	    !list_dot(parent ? parent : directory, "..", COOKIE_PARENT, each, data))
		return 0;

	bool more = true;
	for (size_t i = first_after(listing, cookie); i < listing->count && more; i++) {
		const struct listed *item = &listing->items[i];
		struct found found;

		r = node_get_child(tree, directory, &info, item->name, HOLD_CACHED, &found);
		if (r == -ENOENT)
			continue;
		if (r < 0)
			return r;
		more = each(data, item->name, item->cookie, &found);
		node_put(tree, found.node, 1);
	}
	return 0;
}

int tree_each_child(struct tree *tree, const struct path_info *directory, visit_fn *visit,
		    void *data)
{
	_cleanup_(listing_freep) struct listing *listing = NULL;

	int r = listing_new(tree, directory, &listing);
	for (size_t i = 0; r == 0 && i < listing->count; i++) {
		_cleanup_info_ struct path_info child = { 0 };

		r = info_stat_child(tree, directory, listing->items[i].name, &child);
		if (r == 0)
			r = visit(tree, &child, data);
		else if (r == -ENOENT)
			r = 0;
	}
	return r;
}

struct tree_walk_state {
	visit_fn *visit;
	void *data;
	struct strv directories;
	int visited; /* what the last visit returned */
};

static int visit_and_queue(struct tree *tree, const struct path_info *info, void *data)
{
	struct tree_walk_state *walk = data;

	int r = walk->visited = walk->visit(tree, info, walk->data);
	if (r > 0 && S_ISDIR(info->status.st_mode))
		return strv_add(&walk->directories, info->path.data);
	return r < 0 ? r : 0;
}

int tree_walk(struct tree *tree, const char *path, visit_fn *visit, void *data)
{
	struct tree_walk_state walk = { .visit = visit, .data = data };

	int r = strv_add(&walk.directories, path);
	for (size_t i = 0; r == 0 && i < walk.directories.count; i++) {
		_cleanup_info_ struct path_info directory = { 0 };

		r = info_stat_path(tree, walk.directories.items[i], &directory);
		if (r == 0)
			r = tree_each_child(tree, &directory, visit_and_queue, &walk);
		/* Skip a directory that the host does not let us list: no command could either. */
		if ((r == -EACCES || r == -ENOENT) && walk.visited >= 0)
			r = 0;
	}
	strv_clear(&walk.directories);
	return r;
}

int visit_add_path(struct tree *tree, const struct path_info *info, void *paths)
{
	(void)tree;
	return strv_add(paths, info->path.data) < 0 ? -ENOMEM : 1;
}
