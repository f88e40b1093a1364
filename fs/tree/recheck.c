/*
 * Every report, poll and rescan comes down to this: compare one node with the base, and say what
 * its client must forget. A name is given up only if it has come to mean another file, so what is
 * mounted on the others stays mounted.
 */
#include "common/path.h"
#include "fs/tree/internal.h"

enum {
	/* A file that changed this recently can change again and keep its times. */
	RACY_SECONDS = 2,
	/* The low bits of a stamp. */
	STAMP_CERTAIN = 1 << 0,
	STAMP_PRESENT = 1 << 1,
	STAMP_UNKNOWN = 0,
};

static uint32_t stamp_of(const struct place *place)
{
	const struct stat *base = &place->base;

	if (!place->in_base)
		return STAMP_CERTAIN;

	const int64_t facts[] = { base->st_size, base->st_mtim.tv_sec, base->st_mtim.tv_nsec,
				  base->st_ctim.tv_sec, base->st_ctim.tv_nsec };
	bool is_racy = base->st_ctim.tv_sec >= time_now().tv_sec - RACY_SECONDS;
	return (uint32_t)hash_seeded(base->st_ino, facts, sizeof(facts)) << 2 | STAMP_PRESENT |
	       (is_racy ? 0 : STAMP_CERTAIN);
}

void node_stamp(struct node *node, const struct place *place)
{
	node->base_ino = place->in_base ? place->base.st_ino : 0;
	node->stamp = stamp_of(place);
}

static void follow_names_of(struct tree *tree, const struct inode *inode)
{
	for (const struct entry *entry = inode->names; entry; entry = entry->next_name)
		if (entry->directory->node)
			follow_name(tree, entry->directory->node, entry->name);
}

static void give_up_names(struct tree *tree, struct node *node)
{
	if (!node->inode) {
		follow_name(tree, node->parent, node->name);
		node_make_stale(tree, node);
		return;
	}

	follow_forget(tree, node);
	node->base_ino = 0;
	node->stamp = STAMP_UNKNOWN;
	node->flags |= NODE_WITHDRAWN;
	follow_names_of(tree, node->inode);
}

/* Which names the client holds to be missing is not known, so it is told of all that it may. */
static void give_up_missing_names(struct tree *tree, const struct node *node, const char *source)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (source_list(tree, source, &names) == -ENOMEM)
		follow_rescan(tree, RESCAN_ALL);
	STRV_FOREACH(name, &names)
		if (!node_find(tree, node, name))
			follow_notify(tree, NULL, node, name);
}

static void yield_to_host(struct tree *tree, const struct node *node)
{
	_cleanup_place_ struct place place = { 0 };
	const char *name;
	const struct node *parent = node_parent(node, &name);

	if (parent && place_of_node(tree, node, &place) == 0 && original_yield(tree, &place))
		follow_name(tree, parent, path_basename(place.path.data));
}

static bool is_vouched_for(const struct node *node, const struct place *place,
			   enum suspicion suspicion)
{
	if (suspicion == SUSPECT_NOTHING)
		return (node->stamp | STAMP_CERTAIN) == (stamp_of(place) | STAMP_CERTAIN);
	return suspicion == SUSPECT_ANYTHING && (node->stamp & STAMP_CERTAIN) &&
	       node->stamp == stamp_of(place);
}

void node_recheck(struct tree *tree, struct node *node, enum suspicion suspicion)
{
	_cleanup_place_ struct place place = { 0 };

	bool is_removed = node->inode && !node->inode->names && node != tree->root;
	if ((node->flags & NODE_STALE) || (S_ISDIR(node->type) && is_removed))
		return;
	if (node_is_self_contained(node)) {
		yield_to_host(tree, node);
		return;
	}

	int r = place_look_at_node(tree, node, &place);
	if (r == -ENOMEM) {
		follow_rescan(tree, RESCAN_ALL);
		return;
	}

	/* A directory that has lost its watch is another one, even if the number came round. */
	bool replaced = node->base_ino != (place.in_base ? place.base.st_ino : 0) ||
			(S_ISDIR(node->type) && place.in_base && !node->watch &&
			 !(node->flags & NODE_UNWATCHED));
	bool pinned = place.verdict.traits & PATH_PINNED;
	if (!pinned && (r < 0 || (replaced && !node->inode))) {
		give_up_names(tree, node);
		return;
	}

	/* Someone has held it all along, while its names were known to be missing. */
	if (node->inode && (node->flags & NODE_WITHDRAWN))
		follow_names_of(tree, node->inode);
	node->flags &= (uint16_t)~NODE_WITHDRAWN;

	if (replaced && S_ISDIR(node->type)) {
		follow_forget(tree, node);
		follow_directory(tree, node, &place);
		follow_rescan(tree, RESCAN_CHANGED);
		suspicion = SUSPECT_ALL;
	}
	if (place_is_linked(&place))
		follow_poll(tree, node);
	if (is_vouched_for(node, &place, suspicion))
		return;

	/* A directory's stamp stands for its entries too, and only a listing vouches for them. */
	bool lists = S_ISDIR(node->type) && place.in_base;
	if (!lists || suspicion != SUSPECT_ITSELF)
		node_stamp(node, &place);
	if (lists && suspicion != SUSPECT_ITSELF)
		give_up_missing_names(tree, node, place_source(&place));
	follow_contents(tree, node);
}
