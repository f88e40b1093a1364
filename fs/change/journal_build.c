/*
 * Each change is a three-way merge of the original, the sandbox's version and the host's:
 * 1. If the host already has the sandbox's version, it keeps it.
 * 2. If the host still has the original, it gets the sandbox's version.
 * 3. If both sides changed a regular file, the two are merged by lines.
 * 4. Anything else is a conflict.
 */
#include "fs/change/journal_build.h"

#include "common/platform.h"

struct path_merge {
	const struct journal_builder *builder;
	const struct change *change;
	struct content original, sandbox, host;
	struct journal_version before; /* the journal's copy of @host */
	struct timespec host_mtime;
	bool original_known;

	/* The outcome: the reason for a conflict, or else what the host gets. */
	const char *conflict;
	const struct content *result;
	struct content merged;
	bool marked; /* @merged holds conflict markers */
};

static void path_merge_clear(struct path_merge *m)
{
	content_clear(&m->original);
	content_clear(&m->sandbox);
	content_clear(&m->host);
	content_clear(&m->merged);
}

/* An original that is lost, or that the sandbox never saw, is an empty file: all lines conflict. */
static int open_original(struct path_merge *m)
{
	const struct candidate *candidate = m->change->candidate;
	int r = -ESTALE;

	if (!mode_is_file(candidate->original.mode) || !candidate->original_unread)
		r = change_open_original(m->builder->tree, m->change, &m->original);
	m->original_known = r != -ESTALE;
	if (r != -ESTALE)
		return r;

	content_clear(&m->original);
	m->original.mode = S_IFREG | (candidate->original.mode & ACCESSPERMS);
	return 0;
}

/*
 * Copies the host's version into the journal first, and merges with that copy. The host update
 * checks the host against the same copy, so an edit at any moment is either merged or noticed.
 */
static int open_host(struct path_merge *m)
{
	_cleanup_content_ struct content live = CONTENT_INIT;
	struct stat status;

	int r = host_dir_content(m->builder->host, m->change->path, &live, &status);
	if (r >= 0)
		r = journal_store(m->builder->journal, &live, &m->before);
	if (r < 0)
		return r;

	m->host_mtime = status.st_mtim;
	m->before.exact = live.mode != 0;
	m->before.uid = status.st_uid;
	m->before.gid = status.st_gid;
	return journal_open(m->builder->journal, &m->before, &m->host);
}

static int open_versions(struct path_merge *m)
{
	int r = change_open_present(m->builder->tree, m->change, &m->sandbox);

	if (r == -ESTALE) {
		m->conflict = "the sandbox moved it here, and the host has since changed or "
			      "removed the source";
		return 0;
	}
	if (r >= 0)
		r = open_original(m);
	return r < 0 ? r : open_host(m);
}

/* If two of the three versions have the same bytes, sets *@ret to the result and returns 1. */
static int find_trivial_merge(const struct path_merge *m, const struct content **ret)
{
	bool comparable = m->original_known && S_ISREG(m->original.mode);
	const struct {
		const struct content *a, *b, *result;
	} rules[] = {
		{ &m->host, &m->sandbox, &m->sandbox },
		{ &m->host, &m->original, &m->sandbox },
		{ &m->sandbox, &m->original, &m->host },
	};

	for (size_t i = 0; i < (comparable ? ARRAY_SIZE(rules) : 1); i++) {
		int r = blob_equal(&rules[i].a->bytes, &rules[i].b->bytes);
		if (r != 0) {
			*ret = rules[i].result;
			return r;
		}
	}
	return 0;
}

static int merge_lines(struct path_merge *m, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	const struct git_module *git;
	struct merge_input input;

	int r = content_load(&m->original, &input.original);
	if (r >= 0)
		r = content_load(&m->host, &input.host);
	if (r >= 0)
		r = content_load(&m->sandbox, &input.sandbox);
	if (r == -E2BIG)
		return MERGE_IMPOSSIBLE;
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", m->change->path);

	r = git_module_load(&git, err);
	if (r >= 0)
		r = git->merge(&input, &text, err);
	if (r < 0)
		return error_prefix(err, r, "cannot merge '%s'", m->change->path);

	m->merged.mode = S_IFREG;
	content_take_bytes(&m->merged, TAKE_PTR(text.data), text.size);
	return r;
}

/* Both sides have changed a regular file. */
static int merge_files(struct path_merge *m, struct sbx_error *err)
{
	int r = find_trivial_merge(m, &m->result);
	if (r != 0)
		return r < 0 ? error_errno(err, r, "cannot read '%s'", m->change->path) : 0;

	r = merge_lines(m, err);
	if (r < 0)
		return r;
	m->result = &m->merged;
	m->marked = r == MERGE_MARKED;

	if (!m->original_known && (r != MERGE_MARKED || !m->builder->markers))
		m->conflict =
			m->change->candidate->original_unread
				? "the sandbox's version does not build on a host edit"
				: "the sandbox replaced it, and the host has changed it since";
	else if (r == MERGE_IMPOSSIBLE)
		m->conflict = "both sides changed it, and it is binary or too large to merge";
	else if (r == MERGE_MARKED && !m->builder->markers)
		m->conflict = "both sides changed the same lines";
	return 0;
}

static const char *describe_conflict(const struct path_merge *m, const struct content *host)
{
	if (host->mode == 0)
		return "the sandbox changed it, and the host has removed it";
	if (!mode_is_file(host->mode))
		return "the host has a FIFO, socket or device there, which undo could not put back";
	if (m->sandbox.mode == 0 && m->change->candidate->original_unread)
		return "the sandbox removed a file that the host had edited";
	if (m->sandbox.mode == 0)
		return "the sandbox removed it, and the host has changed it since";
	return "both sides changed it, and not as regular files";
}

static int decide(struct path_merge *m, struct sbx_error *err)
{
	/* Whether a directory can be replaced is checked later, once all removals are known. */
	const struct content nothing = CONTENT_INIT;
	const struct content *host = S_ISDIR(m->host.mode) ? &nothing : &m->host;

	int r = content_same(host, &m->sandbox);
	if (r > 0) {
		m->result = &m->host;
		return 0;
	}
	/* A chmod on the host is no conflict with a removal. */
	if (r == 0 && m->original_known)
		r = m->sandbox.mode == 0 && S_ISREG(host->mode) && S_ISREG(m->original.mode)
			    ? blob_equal(&host->bytes, &m->original.bytes)
			    : content_same(host, &m->original);
	if (r < 0)
		return error_errno(err, r, "cannot read '%s'", m->change->path);

	if (r > 0)
		m->result = &m->sandbox;
	else if (S_ISREG(host->mode) && S_ISREG(m->sandbox.mode) && !S_ISLNK(m->original.mode))
		return merge_files(m, err);
	else
		m->conflict = describe_conflict(m, host);
	return 0;
}

/* What is closed to the group or to others stays closed, or moving a key would publish it. */
static mode_t mode_for_new_path(mode_t mode)
{
	mode_t bits = S_ISREG(mode) && !(mode & S_IXUSR) ? DEFFILEMODE : ACCESSPERMS;

	if (!(mode & (S_IRGRP | S_IXGRP)))
		bits &= ~(mode_t)S_IRWXG;
	if (!(mode & (S_IROTH | S_IXOTH)))
		bits &= ~(mode_t)S_IRWXO;
	return (mode & S_IFMT) | bits;
}

struct journal_version version_for_new_path(const struct journal_builder *builder, mode_t mode,
					    copy_number copy)
{
	if (!builder->as_run || S_ISLNK(mode))
		return (struct journal_version){ .mode = mode_for_new_path(mode), .copy = copy };

	/* What its owner cannot read, or empty, could not be undone. */
	mode = (mode & (S_IFMT | ACCESSPERMS)) | (S_ISDIR(mode) ? S_IRWXU : S_IRUSR);
	return (struct journal_version){ mode, copy, true, (uid_t)-1, (gid_t)-1 };
}

/*
 * Unless as_run, only the executable bit is taken from the sandbox's mode. A file that the host has
 * keeps its owner and its other permissions, but loses any setuid or setgid bit.
 */
static void set_result_mode(const struct path_merge *m, struct journal_version *after)
{
	bool executable = m->sandbox.mode & S_IXUSR;

	if (!S_ISREG(after->mode) || !S_ISREG(m->host.mode)) {
		*after = version_for_new_path(m->builder, m->sandbox.mode, after->copy);
		return;
	}

	mode_t bits = m->host.mode & ACCESSPERMS;
	bool flipped = m->original.mode == 0 || executable != !!(m->original.mode & S_IXUSR);
	if (flipped && executable != !!(bits & S_IXUSR))
		bits = mode_with_executable(bits, executable);
	if (m->builder->as_run && m->sandbox.mode != m->change->candidate->original.mode)
		bits = (m->sandbox.mode & ACCESSPERMS) | S_IRUSR;

	after->mode = S_IFREG | bits;
	after->exact = true;
	after->uid = m->before.uid;
	after->gid = m->before.gid;
}

/* Copies @content into the journal, unless it is the same as what the host has. */
static int store_version(const struct path_merge *m, const struct content *content,
			 struct journal_version *ret)
{
	int r = content_same(content, &m->host);
	if (r == 0)
		return journal_store(m->builder->journal, content, ret);

	*ret = (struct journal_version){ .mode = content->mode, .copy = m->before.copy };
	return r;
}

static int add_entry(const struct path_merge *m)
{
	struct journal_entry entry = {
		.before = m->before,
		.host_mtime = m->host_mtime,
		.sandbox_mtime = m->change->candidate->present.mtime,
		.ignored = m->change->ignored_output,
	};
	struct journal_version *after = &entry.after;

	int r = store_version(m, &m->original, &entry.original);
	if (r >= 0)
		r = store_version(m, &m->sandbox, &entry.sandbox);
	if (r >= 0 && m->result == &m->merged)
		r = store_version(m, &m->merged, after);
	else if (r >= 0)
		*after = m->result == &m->host ? m->before : entry.sandbox;
	if (r < 0)
		return r;

	if (mode_is_file(after->mode))
		set_result_mode(m, after);
	if (after->copy == m->before.copy &&
	    (!S_ISREG(after->mode) || !((after->mode ^ m->before.mode) & ACCESSPERMS)) &&
	    mode_tracked_bits(after->mode) == mode_tracked_bits(m->before.mode))
		*after = m->before;
	if (S_ISREG(after->mode) && !entry_changes_host(&entry) && !entry.ignored &&
	    journal_add_rewritten(m->builder->journal, m->change->path, entry.sandbox_mtime) < 0)
		return -ENOMEM;
	return journal_add(m->builder->journal, m->change->path, entry);
}

static int add_change(const struct journal_builder *builder, const struct change *change,
		      struct sbx_error *err)
{
	_cleanup_(path_merge_clear) struct path_merge m = {
		.builder = builder,
		.change = change,
		.original = CONTENT_INIT,
		.sandbox = CONTENT_INIT,
		.host = CONTENT_INIT,
		.merged = CONTENT_INIT,
	};

	int r = open_versions(&m);
	if (r < 0)
		return error_errno(err, r, "cannot take a copy of '%s'", change->path);
	if (!m.conflict && (r = decide(&m, err)) < 0)
		return r;

	if (m.conflict) {
		conflicts_add(builder->conflicts, change->path, m.conflict);
		builder->conflicts->markable += m.marked;
		return 0;
	}
	r = add_entry(&m);
	if (r >= 0)
		r = change_list_add(builder->listed, m.marked ? SBX_CONFLICTED : change->kind,
				    change->path);
	return r < 0 ? error_errno(err, r, "cannot keep a copy of '%s' for undo", change->path) : 0;
}

int journal_build(const struct journal_builder *builder, const struct changes *changes,
		  struct sbx_error *err)
{
	for (size_t i = 0; i < changes->count; i++) {
		int r = add_change(builder, &changes->items[i], err);
		if (r < 0)
			return r;
		report_progress(builder->conflicts->reporter, "comparing", i + 1, changes->count);
	}
	return journal_build_directories(builder, &changes->candidates, err);
}
