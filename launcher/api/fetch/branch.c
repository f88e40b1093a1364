/*
 * Choosing, making and moving the branch that gets the commits. `fetch` moves only a branch that it
 * made for this sandbox, that is still where it left it and is not checked out, and only forward.
 */
#include "launcher/api/fetch/branch.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/run.h"

#define MADE_FILE "fetched.json"

enum {
	MAX_MADE_BYTES = 1 << 20,
};

static const struct repository *repository_of(const struct branches *branches)
{
	return branches->sandbox->spec.repository;
}

int branches_read(struct branches *branches, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer listing = { 0 }, made = { 0 };

	int r = host_git_ask(repository_of(branches), &listing, err, "for-each-ref",
			     "--format=%(objectname) %(refname)");
	if (r < 0)
		return r;

	for (char *rest = listing.data; rest && *rest;) {
		char *name = strsep(&rest, "\n");

		strv_add(&branches->commits, strsep(&name, " "));
		strv_add(&branches->refs, name ? name : "");
	}

	/* If this file is lost, the next fetch makes a new branch. */
	if (read_file_at(branches->sandbox->dir_fd, MADE_FILE, MAX_MADE_BYTES, &made) >= 0)
		branches->made = json_loadb(made.data, made.size, 0, NULL);
	if (!json_is_object(branches->made)) {
		json_decref(branches->made);
		branches->made = json_object();
	}
	return !branches->made || branches->commits.failed || branches->refs.failed ? error_oom(err)
										    : 0;
}

void branches_clear(struct branches *branches)
{
	strv_clear(&branches->refs);
	strv_clear(&branches->commits);
	json_decref(branches->made);
}

/* A ref is a file, so "a" and "a/b" cannot both be. Returns its index, or -1. */
static ssize_t branch_in_the_way(const struct branches *branches, const char *name)
{
	for (size_t i = 0; i < branches->refs.count; i++) {
		const char *other = text_after(branches->refs.items[i], HEADS);

		if (other && path_overlaps(other, name))
			return (ssize_t)i;
	}
	return -1;
}

/* The commit of the branch @name, if an earlier fetch left it there. Otherwise NULL. */
static const char *left_at(const struct branches *branches, const char *name)
{
	const char *commit = json_string_value(json_object_get(branches->made, name));
	ssize_t index = commit ? branch_in_the_way(branches, name) : -1;

	return index >= 0 && streq(branches->refs.items[index] + strlen(HEADS), name) &&
			       streq(branches->commits.items[index], commit)
		       ? commit
		       : NULL;
}

int branch_check(const struct branches *branches, const char *name, struct sbx_error *err)
{
	_cleanup_free_ char *ref = text_format(HEADS "%s", name);
	if (!ref)
		return error_oom(err);

	int r = name[0] == '-' || streq(name, "HEAD") || streq(name, "@")
			? HOST_GIT_FAILED
			: host_git_ask(repository_of(branches), NULL, err, "check-ref-format", ref);
	if (r == HOST_GIT_FAILED)
		return error_set(err, -EINVAL,
				 "'%s' is not a valid branch name; give another --branch", name);

	ssize_t existing = branch_in_the_way(branches, name);
	if (r >= 0 && existing >= 0 && !left_at(branches, name))
		return error_set(err, -EEXIST,
				 "the branch '%s' exists; give a new one with --branch",
				 branches->refs.items[existing] + strlen(HEADS));
	return r;
}

/* -EEXIST, saying why, if the branch has to stay where it is. */
static int move_forward(const struct branches *branches, const char *name, const char *commit,
			struct sbx_error *err)
{
	const struct repository *repository = repository_of(branches);
	const char *old = left_at(branches, name);

	if (streq(old, commit))
		return 0;

	int r = host_git_ask(repository, NULL, err, "merge-base", "--is-ancestor", old, commit);
	if (r == HOST_GIT_FAILED)
		return error_set(
			err, -EEXIST,
			"the branch '%s' has commits that the sandbox has since dropped or "
			"rewritten",
			name);

	/* Unlike update-ref, this refuses a branch that any worktree is on or is rebasing. */
	if (r >= 0)
		r = host_git_ask(repository, NULL, err, "branch", "--force", "--no-track", "--",
				 name, commit);
	return r == HOST_GIT_FAILED
		       ? error_prefix(err, -EEXIST, "the branch '%s' stays where it is", name)
		       : r;
}

static int point(struct branches *branches, const char *name, const char *commit,
		 struct sbx_error *err)
{
	_cleanup_free_ char *ref = text_format(HEADS "%s", name), *text = NULL;
	if (!ref)
		return error_oom(err);

	/* The empty old value lets update-ref create a ref, and never move one. */
	int r = left_at(branches, name)
			? move_forward(branches, name, commit, err)
			: host_git_ask(repository_of(branches), NULL, err, "update-ref", "-m",
				       "sbx fetch", ref, commit, "");
	if (r < 0)
		return r;

	json_object_del(branches->made, name);
	if (json_object_set_new(branches->made, name, json_string(commit)) == 0 &&
	    json_to_text(branches->made, &text, NULL) >= 0)
		write_file_at(branches->sandbox->dir_fd, MADE_FILE, text, strlen(text), 0600, 0);
	return 0;
}

/* The usual name, those that earlier fetches fell back on (latest first), and new ones. */
static void list_candidates(const struct branches *branches, const char *commit, struct strv *out)
{
	const struct sandbox_spec *spec = &branches->sandbox->spec;
	_cleanup_free_ char *prefix = text_format("sbx-%s-", sandbox_label(spec));
	const char *name, *latest = NULL;
	json_t *value;

	json_object_foreach(branches->made, name, value)
		if (prefix && text_after(name, prefix) && left_at(branches, name))
			latest = name;

	strv_addf(out, "sbx/%s", sandbox_label(spec));
	if (latest)
		strv_add(out, latest);
	strv_addf(out, "sbx-%s-%.7s", sandbox_label(spec), commit);
	/* Not every name of a sandbox is one that git takes. */
	strv_addf(out, "sbx-%s-%.7s", spec->id, commit);
}

int branch_set(struct branches *branches, const char *name, const char *commit, char **ret_name,
	       struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error problem = SBX_ERROR_INIT;
	_cleanup_strv_ struct strv candidates = { 0 };
	_cleanup_free_ char *passed_over = NULL;
	int r = 0;

	if (name)
		strv_add(&candidates, name);
	else
		list_candidates(branches, commit, &candidates);
	if (candidates.failed)
		return error_oom(err);

	STRV_FOREACH(candidate, &candidates) {
		bool is_ours = left_at(branches, candidate);

		r = branch_check(branches, candidate, &problem);
		if (r >= 0)
			r = point(branches, candidate, commit, &problem);
		if (r >= 0 && !is_ours && passed_over)
			report_notice(&branches->sandbox->sbx->reporter,
				      "made a new branch, since %s", passed_over);
		if (r >= 0)
			return (*ret_name = strdup(candidate)) ? 0 : error_oom(err);
		if (r != -EEXIST && r != -EINVAL)
			break;
		if (is_ours)
			text_replace(&passed_over, sbx_error_message(&problem));
	}
	return error_set(err, r, "%s", sbx_error_message(&problem));
}
