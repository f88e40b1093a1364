/* One path at a time, weighs the sandbox's version and the host's against the original. */
#include "fs/change/plan.h"

struct weighing {
	const struct plan *plan;
	const struct change *change;
	struct content original, sandbox, host;
	struct journal_version before; /* the journal's copy of @host */
	bool original_known;

	/* The outcome: an obstacle, or what the host gets. */
	const char *obstacle;
	const struct content *result;
	struct content merged;
	bool marked;
};

static void weighing_clear(struct weighing *weighing)
{
	content_clear(&weighing->original);
	content_clear(&weighing->sandbox);
	content_clear(&weighing->host);
	content_clear(&weighing->merged);
}

/* An original that is lost, or that the sandbox never saw, is an empty file: all lines conflict. */
static int open_original(struct weighing *w)
{
	const struct candidate *candidate = w->change->candidate;
	int r = -ESTALE;

	if (!mode_is_file(candidate->original.mode) ||
	    !(candidate->original_lost || candidate->original_unread))
		r = content_of_version(w->plan->tree, &candidate->original, &w->original);
	w->original_known = r != -ESTALE;
	if (r != -ESTALE)
		return r;

	content_clear(&w->original);
	w->original.mode = S_IFREG | (candidate->original.mode & ACCESSPERMS);
	return 0;
}

/*
 * Copies the host's version first and weighs the copy. The transfer checks the host against that
 * copy, so an edit at any moment is either merged or noticed.
 */
static int open_host(struct weighing *w)
{
	_cleanup_content_ struct content live = CONTENT_INIT;
	struct stat status;

	int r = host_content(w->plan->host, w->change->path, &live, &status);
	if (r >= 0)
		r = journal_keep(w->plan->journal, &live, &w->before);
	if (r < 0)
		return r;

	w->before.exact = live.mode != 0;
	w->before.uid = status.st_uid;
	w->before.gid = status.st_gid;
	return journal_open(w->plan->journal, &w->before, &w->host);
}

static int open_versions(struct weighing *w)
{
	int r = content_of_version(w->plan->tree, &w->change->candidate->present, &w->sandbox);

	if (r == -ESTALE) {
		w->obstacle = "the sandbox moved a file here, which the host has changed since";
		return 0;
	}
	if (r >= 0)
		r = open_original(w);
	return r < 0 ? r : open_host(w);
}

/* The side whose bytes already are the merge, if there is one. */
static int find_trivial_merge(const struct weighing *w, const struct content **ret)
{
	bool comparable = w->original_known && S_ISREG(w->original.mode);
	const struct {
		const struct content *a, *b, *merge;
	} rules[] = {
		{ &w->host, &w->sandbox, &w->sandbox },
		{ &w->host, &w->original, &w->sandbox },
		{ &w->sandbox, &w->original, &w->host },
	};

	for (size_t i = 0; i < (comparable ? ARRAY_SIZE(rules) : 1); i++) {
		int r = blob_equal(&rules[i].a->bytes, &rules[i].b->bytes);
		if (r != 0) {
			*ret = rules[i].merge;
			return r;
		}
	}
	return 0;
}

static int merge_lines(struct weighing *w, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	const struct git_module *git;
	struct merge_input input;

	int r = content_load(&w->original, &input.original);
	if (r >= 0)
		r = content_load(&w->host, &input.host);
	if (r >= 0)
		r = content_load(&w->sandbox, &input.sandbox);
	if (r == -E2BIG)
		return MERGE_IMPOSSIBLE;
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", w->change->path);

	r = git_module_load(&git, err);
	if (r >= 0)
		r = git->merge(&input, &text, err);
	if (r < 0)
		return error_prefix(err, r, "cannot merge '%s'", w->change->path);

	w->merged =
		(struct content){ S_IFREG,
				  { .fd = -1, .data = TAKE_PTR(text.data), .size = text.size } };
	return r;
}

/* Both sides have changed a regular file. */
static int merge(struct weighing *w, struct sbx_error *err)
{
	int r = find_trivial_merge(w, &w->result);
	if (r != 0)
		return r < 0 ? error_errno(err, r, "cannot read '%s'", w->change->path) : 0;

	r = merge_lines(w, err);
	if (r < 0)
		return r;
	w->result = &w->merged;
	w->marked = r == MERGE_MARKED;

	if (!w->original_known && (r != MERGE_MARKED || !w->plan->markers))
		w->obstacle =
			w->change->candidate->original_unread
				? "the sandbox replaced a host edit that it never read"
				: "the sandbox replaced it, and the host has changed it since";
	else if (r == MERGE_IMPOSSIBLE)
		w->obstacle = "both sides changed it, and it is binary or too large to merge";
	else if (r == MERGE_MARKED && !w->plan->markers)
		w->obstacle = "both sides changed the same lines";
	return 0;
}

static const char *describe_clash(const struct weighing *w, const struct content *host)
{
	if (host->mode == 0)
		return "the sandbox changed it, and the host has removed it";
	if (!mode_is_file(host->mode))
		return "the host has a FIFO, socket or device there, which undo could not put back";
	if (w->sandbox.mode == 0 && w->change->candidate->original_unread)
		return "the sandbox removed a host edit that it never read";
	if (w->sandbox.mode == 0)
		return "the sandbox removed it, and the host has changed it since";
	return "both sides changed it, and not as regular files";
}

static int decide(struct weighing *w, struct sbx_error *err)
{
	/* Whether a directory can make way is settled once all of the removals are known. */
	const struct content nothing = CONTENT_INIT;
	const struct content *host = S_ISDIR(w->host.mode) ? &nothing : &w->host;

	int r = content_same(host, &w->sandbox);
	if (r > 0) {
		w->result = &w->host;
		return 0;
	}
	if (r == 0 && w->original_known)
		r = content_same(host, &w->original);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", w->change->path);

	if (r > 0)
		w->result = &w->sandbox;
	else if (S_ISREG(host->mode) && S_ISREG(w->sandbox.mode) && !S_ISLNK(w->original.mode))
		return merge(w, err);
	else
		w->obstacle = describe_clash(w, host);
	return 0;
}

mode_t plan_fresh_mode(mode_t mode)
{
	mode_t bits = S_ISREG(mode) && !(mode & S_IXUSR) ? DEFFILEMODE : ACCESSPERMS;

	if (!(mode & (S_IRGRP | S_IXGRP)))
		bits &= ~(mode_t)S_IRWXG;
	if (!(mode & (S_IROTH | S_IXOTH)))
		bits &= ~(mode_t)S_IRWXO;
	return (mode & S_IFMT) | bits;
}

/*
 * Of the sandbox's mode only the executable bit is carried. A file that the host has keeps its
 * owner and other permissions, but no setuid or setgid bit stands over new content.
 */
static void set_result_mode(const struct weighing *w, struct journal_version *after)
{
	bool executable = w->sandbox.mode & S_IXUSR;

	if (!S_ISREG(after->mode) || !S_ISREG(w->host.mode)) {
		after->exact = false;
		after->mode = plan_fresh_mode(w->sandbox.mode);
		return;
	}

	mode_t bits = w->host.mode & ACCESSPERMS;
	bool flipped = w->original.mode == 0 || executable != !!(w->original.mode & S_IXUSR);
	if (flipped && executable != !!(bits & S_IXUSR))
		bits = mode_with_executable(bits, executable);

	after->mode = S_IFREG | bits;
	after->exact = true;
	after->uid = w->before.uid;
	after->gid = w->before.gid;
}

/* Copies @content into the journal, unless it is the same as what the host has. */
static int keep(const struct weighing *w, const struct content *content,
		struct journal_version *ret)
{
	int r = content_same(content, &w->host);
	if (r == 0)
		return journal_keep(w->plan->journal, content, ret);

	*ret = (struct journal_version){ .mode = content->mode, .copy = w->before.copy };
	return r;
}

static int record(const struct weighing *w)
{
	struct journal_version sides[SIDE_COUNT] = { [SIDE_BEFORE] = w->before };
	struct journal_version *after = &sides[SIDE_AFTER];

	int r = keep(w, &w->original, &sides[SIDE_ORIGINAL]);
	if (r >= 0)
		r = keep(w, &w->sandbox, &sides[SIDE_SANDBOX]);
	if (r >= 0 && w->result == &w->merged)
		r = keep(w, &w->merged, after);
	else if (r >= 0)
		*after = w->result == &w->host ? w->before : sides[SIDE_SANDBOX];
	if (r < 0)
		return r;

	if (mode_is_file(after->mode))
		set_result_mode(w, after);
	if (after->copy == w->before.copy &&
	    mode_essence(after->mode) == mode_essence(w->before.mode))
		*after = w->before;
	return journal_add(w->plan->journal, w->change->path, sides);
}

static int plan_change(const struct plan *plan, const struct change *change, struct sbx_error *err)
{
	_cleanup_(weighing_clear) struct weighing w = {
		.plan = plan,
		.change = change,
		.original = CONTENT_INIT,
		.sandbox = CONTENT_INIT,
		.host = CONTENT_INIT,
		.merged = CONTENT_INIT,
	};

	int r = open_versions(&w);
	if (r < 0)
		return error_errno(err, r, "cannot take a copy of '%s'", change->path);
	if (!w.obstacle && (r = decide(&w, err)) < 0)
		return r;

	if (w.obstacle) {
		conflicts_add(plan->conflicts, change->path, w.obstacle);
		plan->conflicts->markable += w.marked;
		return 0;
	}
	r = record(&w);
	if (r >= 0)
		r = change_list_add(plan->listed, w.marked ? SBX_CONFLICTED : change->kind,
				    change->path);
	return r < 0 ? error_errno(err, r, "cannot keep a copy of '%s' for undo", change->path) : 0;
}

int plan_apply(const struct plan *plan, const struct changes *changes, struct sbx_error *err)
{
	for (size_t i = 0; i < changes->count; i++) {
		int r = plan_change(plan, &changes->items[i], err);
		if (r < 0)
			return r;
		report_progress(plan->conflicts->reporter, "comparing", i + 1, changes->count);
	}
	return plan_directories(plan, &changes->candidates, err);
}
