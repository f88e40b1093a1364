/*
 * Whether an original is the ancestor of the sandbox's version.
 *
 * An original that is older than the sandbox always is. One that the host wrote later is the
 * ancestor only if the sandbox built on it. That a program read it proves nothing, since another
 * may write from an earlier version that it still holds. So the bytes decide:
 *
 *  - If the sandbox has read other versions, the host's is compared with each. The sandbox's must
 *    bring back no line that the host removed, and have most of those that the host added.
 *  - If it has read no other, the sandbox's must keep half of the words of the host's.
 *
 * In doubt it is no ancestor, and apply reports a conflict.
 */
#include <ctype.h>

#include "common/text.h"
#include "fs/tree/reads.h"

enum {
	/* Of a larger file, only an append is known to build on it. */
	COMPARED_SIZE_MAX = 16 << 20,
	/* Edits that only move or repeat lines show in runs of up to this many. */
	RUN_MAX = 4,
	/* A shorter line could be part of another by chance. */
	EXTENDED_SIZE_MIN = 4,
	/* Each costs a search of both versions. */
	EXTENDED_COUNT_MAX = 32,
	STEP = 16 << 10,
};

struct hashes {
	const uint32_t *items;
	size_t count;
};

/* The host's or the sandbox's version. */
struct side {
	struct blob blob;
	struct buffer text; /* empty unless @loaded */
	bool loaded;
	struct buffer pieces;
};

static void side_clear(struct side *side)
{
	blob_clear(&side->blob);
	buffer_clear(&side->text);
	buffer_clear(&side->pieces);
}

static int side_open(struct tree *tree, const struct version *version, struct side *out)
{
	int r = tree_open_version(tree, version, &out->blob);
	if (r == 0)
		r = blob_read_all(&out->blob, COMPARED_SIZE_MAX, &out->text);
	out->loaded = r == 0;
	return r == -E2BIG ? 0 : r;
}

static struct hashes side_split(struct side *side, const char *separators)
{
	buffer_truncate(&side->pieces, 0);
	hash_pieces(&side->text, separators, &side->pieces);
	return (struct hashes){ (const void *)side->pieces.data,
				side->pieces.size / sizeof(uint32_t) };
}

/* The set of all runs of @length pieces. Those at the end are shorter. */
static int set_of_runs(struct hashes pieces, size_t length, struct numbers *out)
{
	for (size_t i = 0; i < pieces.count; i++) {
		size_t count = pieces.count - i < length ? pieces.count - i : length;
		uint64_t run = hash_seeded(0, &pieces.items[i], count * sizeof(uint32_t));

		if (numbers_add(out, run) < 0)
			return -ENOMEM;
	}
	numbers_sort(out);
	return 0;
}

struct tally {
	size_t count; /* of the members of one set that another lacks */
	size_t found; /* of those, how many a third has */
};

static struct tally tally_difference(const struct numbers *set, const struct numbers *without,
				     const struct numbers *third)
{
	struct tally tally = { 0 };

	for (size_t i = 0; i < set->count; i++)
		if ((i == 0 || set->items[i] != set->items[i - 1]) &&
		    !numbers_contain(without, set->items[i])) {
			tally.count++;
			tally.found += numbers_contain(third, set->items[i]);
		}
	return tally;
}

static bool is_appended_to(const struct blob *start, const struct blob *whole)
{
	char left[STEP], right[STEP];

	for (uint64_t offset = 0; offset < start->size; offset += STEP) {
		ssize_t n = blob_read(start, left, STEP, offset);

		if (n <= 0 || blob_read(whole, right, (size_t)n, offset) != n ||
		    memcmp(left, right, (size_t)n) != 0)
			return false;
	}
	return true;
}

/* How often @text has the @size bytes at @part, other than within a longer word. */
static size_t count_occurrences(const struct buffer *text, const char *part, size_t size)
{
	const char *end = text->data + text->size;
	size_t count = 0;

	for (const char *at = text->data; (at = memmem(at, (size_t)(end - at), part, size));
	     at += size)
		count +=
			!(at > text->data && isalnum((unsigned char)at[-1])) &&
			!(isalnum((unsigned char)at[size - 1]) && isalnum((unsigned char)at[size]));
	return count;
}

/* How many lines of @host that neither set has stand in longer or indented lines of @sandbox. */
static size_t count_extended(const struct side *host, const struct side *sandbox,
			     const struct numbers *old, const struct numbers *own)
{
	const uint32_t *hash = (const void *)host->pieces.data;
	size_t count = 0, tried = 0;

	for (size_t at = 0, size; at < host->text.size && tried < EXTENDED_COUNT_MAX;
	     at += size + 1) {
		const char *line = host->text.data + at;
		uint64_t run = hash_seeded(0, hash++, sizeof(*hash));
		size_t indent = strspn(line, " \t");

		size = strcspn(line, "\n");
		if (size - indent < EXTENDED_SIZE_MIN || numbers_contain(old, run) ||
		    numbers_contain(own, run))
			continue;
		tried++;
		count += count_occurrences(&host->text, line + indent, size - indent) == 1 &&
			 count_occurrences(&sandbox->text, line + indent, size - indent) > 0;
	}
	return count;
}

/* 1 if @sandbox was written from @host and not from @earlier, else 0. */
static int keeps_edit(const struct read_item *earlier, struct side *host, struct side *sandbox)
{
	/* A version that began with all of the host's could only be stale if it was longer. */
	if (earlier->version.size <= host->blob.size && is_appended_to(&host->blob, &sandbox->blob))
		return 1;
	if (!(earlier->version.flags & READ_LINES) || !host->loaded || !sandbox->loaded)
		return 0;

	struct hashes old_lines = { earlier->lines, earlier->version.line_count };
	struct hashes host_lines = side_split(host, "\n"), own_lines = side_split(sandbox, "\n");
	for (size_t length = 1; length <= RUN_MAX; length *= 2) {
		_cleanup_(numbers_clear) struct numbers old = { 0 }, edited = { 0 }, own = { 0 };

		if (host->pieces.failed || sandbox->pieces.failed ||
		    set_of_runs(old_lines, length, &old) < 0 ||
		    set_of_runs(host_lines, length, &edited) < 0 ||
		    set_of_runs(own_lines, length, &own) < 0)
			return -ENOMEM;

		struct tally added = tally_difference(&edited, &old, &own);
		struct tally removed = tally_difference(&old, &edited, &own);
		if (added.count + removed.count == 0)
			continue;
		if (removed.found > 0 || added.found == added.count || length > 1)
			return removed.found == 0 && added.found == added.count;

		/* A line in place of a longer one may be part of that, and so prove nothing. */
		if (removed.count == 0 ||
		    (added.count + removed.count == 2 && old_lines.count == host_lines.count &&
		     earlier->version.size < host->blob.size))
			added.found += count_extended(host, sandbox, &old, &own);
		return 2 * added.found > added.count;
	}
	return 0;
}

/* 1 if @sandbox has at least half of @host's words, else 0. */
static int resembles(struct side *host, struct side *sandbox)
{
	_cleanup_(numbers_clear) struct numbers words = { 0 }, own = { 0 }, blank = { 0 };
	const char *separators = " \t\r\n\"'(),.:;=[]{}";
	uint32_t nothing = (uint32_t)hash_seeded(0, "", 0);

	if (is_appended_to(&host->blob, &sandbox->blob))
		return 1;
	if (!host->loaded || !sandbox->loaded)
		return 0;
	if (set_of_runs(side_split(host, separators), 1, &words) < 0 ||
	    set_of_runs(side_split(sandbox, separators), 1, &own) < 0 ||
	    set_of_runs((struct hashes){ &nothing, 1 }, 1, &blank) < 0 || host->pieces.failed ||
	    sandbox->pieces.failed)
		return -ENOMEM;

	struct tally tally = tally_difference(&words, &blank, &own);
	return 2 * tally.found >= tally.count;
}

static bool is_same(const struct read_version *read, const struct version *original,
		    const struct side *host)
{
	return read->stamp == read_stamp(original) ||
	       ((read->flags & READ_DIGEST) && host->loaded &&
		read->digest == hash_seeded(0, host->text.data, host->text.size));
}

/* 1 if @successor builds on the candidate's original, else 0. */
static int builds_on(struct tree *tree, const struct reads *reads,
		     const struct candidate *candidate, const struct version *successor)
{
	_cleanup_(side_clear) struct side host = { .blob = BLOB_INIT }, sandbox = host;
	const struct read_item *items;
	size_t count = reads_of_path(reads, candidate->path, &items), others = 0;
	bool is_file = S_ISREG(successor->mode), is_no_edit = false;

	int r = side_open(tree, &candidate->original, &host);
	if (r == 0 && is_file)
		r = side_open(tree, successor, &sandbox);
	if (r < 0)
		return r == -ESTALE || r == -EACCES ? 0 : r;

	for (size_t i = 0; i < count; i++) {
		unsigned flags = items[i].version.flags;

		if (is_same(&items[i].version, &candidate->original, &host))
			is_no_edit |= (flags & READ_APPLIED) || !(flags & READ_HOST_EDIT);
		else if (is_file && (others++, r = keeps_edit(&items[i], &host, &sandbox)) <= 0)
			return r;
	}
	if (is_no_edit || !is_file || candidate->original_unread)
		return is_no_edit || (!is_file && host.blob.size == 0 && count == 0);
	return others > 0 ? 1 : resembles(&host, &sandbox);
}

struct check {
	struct tree *tree;
	struct reads reads;
	bool loaded;
};

static int check_host_edit(struct check *check, struct candidate *candidate,
			   const struct version *successor)
{
	if (!S_ISREG(candidate->original.mode) || candidate->original_lost || candidate->in_git ||
	    !is_host_edit(check->tree, candidate->original.ctime))
		return 0;

	int r = check->loaded ? 0 : reads_load(check->tree, &check->reads);
	check->loaded = true;
	if (r == 0)
		r = builds_on(check->tree, &check->reads, candidate, successor);
	candidate->original_unread = r == 0;
	return r < 0 ? r : 0;
}

static int compare_with_path(const void *path, const void *candidate)
{
	return strcmp(path, ((const struct candidate *)candidate)->path);
}

/* Whether the sandbox has deleted the original or put other bytes in its place. */
static bool is_superseded(const struct tree *tree, const struct candidate *candidate)
{
	const struct original_record *record = original_at(tree, candidate->path);
	const struct version *present = &candidate->present;

	if (!original_counts(record) ||
	    (present->base_path && streq(present->base_path, candidate->path)))
		return false;
	return (present->mode && !S_ISDIR(present->mode)) || (record->flags & ORIGINAL_REMOVED);
}

int candidates_check_host_edits(struct tree *tree, struct candidates *candidates)
{
	struct check check = { .tree = tree };
	int r = 0;

	for (size_t i = 0; r == 0 && i < candidates->count; i++) {
		struct candidate *candidate = &candidates->items[i], *source = NULL;

		if (is_superseded(tree, candidate))
			r = check_host_edit(&check, candidate, &candidate->present);

		/* A file that was renamed and then written supersedes the one at its old name. */
		if (candidate->moved_from && !candidate->present.base_path)
			source = bsearch(candidate->moved_from, candidates->items,
					 candidates->count, sizeof(*candidate), compare_with_path);
		if (r == 0 && source && !is_superseded(tree, source))
			r = check_host_edit(&check, source, &candidate->present);
	}
	reads_clear(&check.reads);
	return r;
}
