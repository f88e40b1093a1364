/* sbx_fetch(): choosing the commits. bundle.c and quarantine.c carry them over. */
#include <sys/stat.h>

#include "common/text.h"
#include "launcher/api/fetch/branch.h"
#include "launcher/api/fetch/quarantine.h"
#include "launcher/state/git_refs.h"

struct fetch {
	struct sbx_sandbox *sandbox;
	const struct repository *repository;
	struct private_refs refs;
	const struct private_ref *source; /* the one to fetch */
	struct branches branches;
	struct buffer exclusions; /* a line "^ID" for each commit that the real repository keeps */
	bool start_is_gone;	  /* the sandbox's first commit was pruned from there */
	char *branch;		  /* the one that got the commits */
};

static void fetch_clear(struct fetch *fetch)
{
	private_refs_clear(&fetch->refs);
	branches_clear(&fetch->branches);
	buffer_clear(&fetch->exclusions);
	free(fetch->branch);
}

/* A repository's owner can put symlinks in it, and so choose where our writes land. */
static int check_owner(const struct repository *repository, struct sbx_error *err)
{
	const struct host_git call = {
		.repository = repository,
		.arguments = GIT_WORDS("rev-parse", "--git-dir"),
		.check_owner = true,
	};
	struct stat status;

	if (stat(repository->common_dir, &status) < 0)
		return error_errno(err, negative_errno(), "cannot open the repository '%s'",
				   repository->common_dir);

	int r = status.st_uid == geteuid() ? 0 : host_git(&call, NULL, err);
	if (r == HOST_GIT_FAILED)
		return error_set(err, -EPERM,
				 "'%s' is another user's; to write to it, add it to git's "
				 "safe.directory",
				 repository->common_dir);
	return r;
}

/* HEAD, or if that has nothing new, the one branch that has. */
static int choose_source(struct fetch *fetch, struct sbx_error *err)
{
	const char *id = sandbox_label(&fetch->sandbox->spec);
	const char *start = fetch->repository->commit;
	const struct private_ref *head = private_refs_find(&fetch->refs, "HEAD");
	const struct private_ref *branch = NULL;
	const struct private_ref *other = NULL;

	fetch->source = head;
	if (head && head->unfetched)
		return 0;

	for (size_t i = 0; i < fetch->refs.count; i++) {
		const struct private_ref *ref = &fetch->refs.items[i];

		if (!ref->unfetched)
			continue;
		if (!text_after(ref->name, HEADS))
			other = ref;
		else if (!branch)
			branch = ref;
		else if (!streq(ref->id, branch->id))
			return error_set(err, -EINVAL,
					 "%s has commits on '%s' and on '%s'; switch to one of "
					 "them inside, and fetch again",
					 id, branch->name + strlen(HEADS),
					 ref->name + strlen(HEADS));
	}

	if (branch)
		fetch->source = branch;
	if (branch || (head && !(start && streq(head->id, start))))
		return 0;
	if (other)
		return error_set(err, -EINVAL,
				 "%s has commits only in '%s'; put them on a branch inside", id,
				 other->name);
	return error_set(err, -EINVAL, "%s has made no commits; `apply` delivers its changes", id);
}

static int list_exclusions(struct fetch *fetch, struct sbx_error *err)
{
	const char *start = fetch->repository->commit;

	STRV_FOREACH(commit, &fetch->branches.commits)
		buffer_printf(&fetch->exclusions, "^%s\n", commit);
	fetch->start_is_gone =
		start && host_git_ask(fetch->repository, NULL, NULL, "cat-file", "-e", start) < 0;
	if (start && !fetch->start_is_gone)
		buffer_printf(&fetch->exclusions, "^%s\n", start);
	return fetch->exclusions.failed ? error_oom(err) : 0;
}

static int receive(const struct fetch *fetch, const struct quarantine *quarantine,
		   struct sbx_error *err)
{
	_cleanup_close_ int fd = quarantine_create_file(quarantine, "received", err);
	if (fd < 0)
		return fd;

	int r = bundle_receive(fetch->sandbox, fetch->source->name, &fetch->exclusions, fd, err);
	if (r < 0 && fetch->start_is_gone)
		return error_set(err, -ESTALE, COMMIT_GONE_FORMAT, fetch->repository->commit);
	return r < 0 ? r : quarantine_add_pack(quarantine, fd, err);
}

/* Returns how many commits are new to the repository's refs. */
static int import(struct fetch *fetch, const char *branch, struct sbx_error *err)
{
	_cleanup_(quarantine_clear) struct quarantine quarantine = { 0 };

	int r = quarantine_open(&fetch->sandbox->spec, &quarantine, err);
	if (r >= 0 && fetch->source->unfetched)
		r = receive(fetch, &quarantine, err);
	if (r < 0)
		return r;

	int count = quarantine_check(&quarantine, fetch->source->id, &fetch->exclusions, err);
	if (count < 0)
		return count;

	r = fetch->source->unfetched ? quarantine_import(&quarantine, err) : 0;
	if (r >= 0)
		r = branch_set(&fetch->branches, branch, fetch->source->id, &fetch->branch, err);
	return r < 0 ? r : count;
}

static void warn_of_unfetched_refs(struct sbx_sandbox *sandbox)
{
	_cleanup_(private_refs_clear) struct private_refs refs = { 0 };

	if (private_refs_read(&sandbox->spec, &refs, NULL) >= 0 && refs.first_unfetched)
		report_notice(&sandbox->sbx->reporter,
			      "'%s' in %s was not fetched; fetch takes the commits of HEAD alone",
			      refs.first_unfetched, sandbox_label(&sandbox->spec));
}

int sbx_fetch(struct sbx_sandbox *sandbox, const char *branch, char **ret_json,
	      struct sbx_error *err)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	_cleanup_(fetch_clear) struct fetch fetch = { .sandbox = sandbox,
						      .repository = spec->repository,
						      .branches.sandbox = sandbox };

	if (!spec->repository)
		return error_set(err, -EINVAL,
				 "the base of %s is in no git repository, so there is nowhere to "
				 "fetch to; use `diff` or `apply`",
				 sandbox_label(spec));
	if (!git_is_private(spec))
		return error_set(err, -EINVAL,
				 "%s cannot commit, so it has nothing to fetch; create it with "
				 "--git private",
				 sandbox_label(spec));

	sandbox_touch(sandbox);
	int r = check_owner(spec->repository, err);
	if (r >= 0)
		r = private_refs_read(spec, &fetch.refs, err);
	if (r >= 0)
		r = choose_source(&fetch, err);
	if (r >= 0)
		r = branches_read(&fetch.branches, err);
	if (r >= 0 && branch)
		r = branch_check(&fetch.branches, branch, err);
	if (r >= 0)
		r = list_exclusions(&fetch, err);
	if (r >= 0)
		r = import(&fetch, branch, err);
	if (r < 0)
		return r;

	warn_of_unfetched_refs(sandbox);
	_cleanup_json_ json_t *report =
		json_pack("{s:o, s:s, s:i}", "branch", json_text(fetch.branch), "commit",
			  fetch.source->id, "commits", r);
	return ret_json ? json_to_text(report, ret_json, err) : 0;
}
