#include "fs/change/pairs.h"

#include "fs/change/renames.h"

int changes_pair(struct tree *tree, const struct changes *changes, const struct safety_check *check,
		 struct change_pairs *out, struct sbx_error *err)
{
	_cleanup_free_ struct partner *partners = calloc(changes->count + 1, sizeof(*partners));

	out->items = calloc(changes->count + 1, sizeof(*out->items));
	if (!partners || !out->items)
		return error_oom(err);

	int r = check ? renames_find(tree, changes, check, partners, err) : 0;
	for (size_t i = 0; r >= 0 && i < changes->count; i++) {
		const struct change *change = &changes->items[i];
		const struct change *from = partners[i].change ? partners[i].change : change;

		if (from == change || change->kind == SBX_ADDED)
			out->items[out->count++] =
				(struct change_pair){ from, change, partners[i].same_bytes };
	}
	return r;
}

void change_pairs_clear(struct change_pairs *pairs)
{
	free(pairs->items);
}

int pair_is_same(struct tree *tree, const struct change_pair *pair)
{
	_cleanup_content_ struct content original = CONTENT_INIT, present = CONTENT_INIT;
	const struct version *before = &pair->from->candidate->original;
	const struct version *after = &pair->to->candidate->present;

	if (mode_tracked_bits(before->mode) != mode_tracked_bits(after->mode))
		return 0;
	if (pair->same_bytes)
		return 1;

	int r = change_open_original(tree, pair->from, &original);
	if (r >= 0)
		r = change_open_present(tree, pair->to, &present);
	if (r >= 0)
		r = content_same(&original, &present);
	return pair_unreadable_reason(r) ? 0 : r;
}

int pair_load(struct tree *tree, const struct change_pair *pair, struct loaded_pair *out)
{
	*out = (struct loaded_pair){
		.original = CONTENT_INIT,
		.present = CONTENT_INIT,
		.change.path = pair->to->path,
		.change.old_path = pair->from == pair->to ? NULL : pair->from->path,
	};

	int r = change_open_original(tree, pair->from, &out->original);
	if (r >= 0)
		r = change_open_present(tree, pair->to, &out->present);
	if (r >= 0)
		r = content_load(&out->original, &out->change.before);
	return r < 0 ? r : content_load(&out->present, &out->change.after);
}

void loaded_pair_clear(struct loaded_pair *loaded)
{
	content_clear(&loaded->original);
	content_clear(&loaded->present);
}

const char *pair_unreadable_reason(int code)
{
	switch (code) {
	case -ESTALE:
		return "the file that it needs has changed since";
	case -E2BIG:
		return "it is over 512M; use apply or read";
	case -EACCES:
		return "you may not read the base's version";
	default:
		return NULL;
	}
}
