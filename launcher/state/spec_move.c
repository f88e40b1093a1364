/* Pointing a sandbox's spec at a base that has moved. */
#include <unistd.h>

#include "common/path.h"
#include "common/text.h"
#include "launcher/host/git/query.h"
#include "launcher/host/git/run.h"
#include "launcher/policy/options.h"
#include "launcher/policy/resolve.h"
#include "launcher/state/git_layout.h"

/* What lay in @from lies in @to. */
struct base_move {
	const char *from, *to;
};

static int move_path(const struct base_move *move, char **path)
{
	const char *inside = path_below(*path, move->from);
	if (!inside)
		return 0;

	char *moved = path_join(move->to, inside);
	if (!moved)
		return -ENOMEM;
	free(*path);
	*path = moved;
	return 0;
}

static int give(struct source *given, const char *key, const char *value, struct sbx_error *err)
{
	const struct option_row *row = option_table;

	while (!streq(row->key, key))
		row++;
	return value ? source_add(given, row, value, err) : error_oom(err);
}

/* Paths move with the base, and are checked as a new sandbox's are. */
static int move_policy(struct policy *policy, const struct base_move *move, const char *state_dir,
		       struct sbx_error *err)
{
	_cleanup_source_ struct source given = { 0 };
	int r = 0;

	if (move_path(move, &policy->config_path) < 0)
		return error_oom(err);
	for (size_t i = 0; i < policy->writes.count; i++)
		if (move_path(move, &policy->writes.items[i]) < 0)
			return error_oom(err);

	for (size_t i = 0; r >= 0 && i < policy->read_count; i++) {
		struct read_path *read = &policy->reads[i];

		if (move_path(move, &read->source) < 0 || move_path(move, &read->dest) < 0)
			return error_oom(err);
		/* A source that is gone fails the next command, and need not keep the work away. */
		if (access(read->source, F_OK) < 0)
			continue;

		_cleanup_free_ char *text = text_format("%s:%s", read->source, read->dest);
		r = give(&given, "read", text, err);
	}
	return r < 0 ? r : policy_resolve_host_paths(policy, &given, state_dir, err);
}

/* A revision and a private git borrow the real objects, so they need the same repository. */
static int keep_commit(struct sandbox_spec *spec, struct repository *old, const char *old_base,
		       struct sbx_error *err)
{
	struct repository *found = spec->repository;
	const char *base = spec->policy->base;

	if (!found || (found->foreign && !old->foreign) ||
	    !streq(repository_prefix(found, base), repository_prefix(old, old_base)))
		return error_set(err, -EINVAL,
				 "'%s' is not in a git repository as '%s' was; give --base the "
				 "directory that it has become",
				 base, old_base);

	int r = old->commit ? host_git_ask(found, NULL, err, "cat-file", "-e", old->commit) : 0;
	if (r == HOST_GIT_FAILED)
		return error_set(err, -EINVAL,
				 "the repository of '%s' lacks commit %s, which %s starts from; "
				 "fetch it, or give --base another directory",
				 base, old->commit, sandbox_label(spec));

	found->commit = TAKE_PTR(old->commit);
	found->branch = TAKE_PTR(old->branch);
	found->foreign = old->foreign;
	found->checkout = old->checkout;
	old->checkout = (struct checkout_settings){ 0 };
	return r;
}

static int move_repository(struct sandbox_spec *spec, struct repository *old, const char *old_base,
			   struct sbx_error *err)
{
	bool borrows = spec->policy->base_kind == BASE_REVISION ||
		       (spec->policy->git == GIT_PRIVATE && old && !old->foreign);

	/* A private git cannot begin later than its sandbox. */
	if (!borrows && spec->policy->git == GIT_PRIVATE)
		return 0;

	int r = repository_discover(spec->policy->base, &spec->repository, err);
	if (r < 0)
		return r;
	return borrows ? keep_commit(spec, old, old_base, err)
		       : sandbox_git_create(spec, NULL, err);
}

int sandbox_spec_move(struct sandbox_spec *spec, const char *base, struct sbx_error *err)
{
	const struct policy_context context = { .state_dir = spec->state_dir, .os = OS_NATIVE };
	_cleanup_source_ struct source given = { 0 };
	struct policy *policy = spec->policy;

	if (policy->base_kind == BASE_EMPTY)
		return error_set(err, -EINVAL, "sandbox %s has no base to move; leave out --base",
				 sandbox_label(spec));

	_cleanup_(repository_freep) struct repository *old = TAKE_PTR(spec->repository);
	_cleanup_free_ char *old_base = TAKE_PTR(policy->base);

	int r = give(&given, "base", base, err);
	if (r >= 0)
		r = policy_resolve_base(policy, &given, &context, err);
	if (r >= 0)
		r = move_repository(spec, old, old_base, err);
	if (r < 0)
		return r;

	/* A base that is a part of a work tree has moved with all of it. */
	const struct repository *found = spec->repository;
	struct base_move move = { old_base, policy->base };
	if (old && found && old->work_tree && found->work_tree &&
	    streq(repository_prefix(old, old_base), repository_prefix(found, policy->base)))
		move = (struct base_move){ old->work_tree, found->work_tree };
	return move_policy(policy, &move, spec->state_dir, err);
}
