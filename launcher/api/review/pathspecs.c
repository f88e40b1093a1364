/*
 * Pathspecs as a person typed them below the base's root. Each counts from the current directory,
 * as in git. A bare one, such as "README", may also have been copied from `status`, whose paths
 * count from the root, so the workspace is asked which of the two readings names something.
 */
#include "common/path.h"
#include "common/text.h"
#include "fs/change/content.h"
#include "launcher/api/review/workspace_access.h"
#include "launcher/state/workspace.h"

struct resolver {
	const struct reporter *reporter;
	const char *root_path;
	const char *directory; /* the current one, from the root */
	struct tree *tree;
	struct candidates candidates; /* which include what the sandbox removed */
};

static void resolver_clear(struct resolver *resolver)
{
	candidates_clear(&resolver->candidates);
	tree_freep(&resolver->tree);
}

/* Returns 1 if @path is selected. Otherwise adds it to @directories if it is worth a look. */
static int visit(struct tree *tree, const struct pathspec *pathspec, const char *path,
		 struct strv *directories)
{
	mode_t mode;

	if (pathspec_match(pathspec, path))
		return 1;
	if (!pathspec_reaches_below(pathspec, path) || streq(path_basename(path), ".git"))
		return 0;

	int r = mode_in_tree(tree, TREE_MERGED, path, &mode);
	if (r < 0 || !S_ISDIR(mode))
		return r == -ENOMEM ? r : 0;
	r = pathspec_match_directory(pathspec, path);
	return r != 0 ? r : strv_add(directories, path);
}

/* What cannot be read counts as missing: the verb itself will say so, if it matters. */
static int selects_in_tree(struct tree *tree, const struct pathspec *pathspec)
{
	_cleanup_strv_ struct strv directories = { 0 };

	int r = strv_add(&directories, "");
	for (size_t i = 0; r == 0 && i < directories.count; i++) {
		_cleanup_strv_ struct strv names = { 0 };

		if (tree_list(tree, TREE_MERGED, directories.items[i], &names) == -ENOMEM)
			return -ENOMEM;
		for (size_t k = 0; r == 0 && k < names.count; k++) {
			_cleanup_free_ char *path = path_join(directories.items[i], names.items[k]);

			r = path ? visit(tree, pathspec, path, &directories) : -ENOMEM;
		}
	}
	return r;
}

/* 1 if @spec, to select or to exclude, names what the workspace has or the sandbox removed. */
static int names_something(const struct resolver *resolver, const char *spec, struct sbx_error *err)
{
	_cleanup_(pathspec_freep) struct pathspec *pathspec = NULL;

	int r = pathspec_new((const char *const[]){ spec, NULL }, resolver->root_path, &pathspec,
			     err);
	if (r < 0)
		return r;
	pathspec_include_all(pathspec);
	if (pathspec_match(pathspec, ""))
		return 1;

	for (size_t i = 0; i < resolver->candidates.count; i++)
		if (pathspec_match(pathspec, resolver->candidates.items[i].path))
			return 1;
	r = selects_in_tree(resolver->tree, pathspec);
	return r < 0 ? error_oom(err) : r;
}

static int refuse_ambiguous(const char *spec, const struct typed_pathspec *typed,
			    struct sbx_error *err)
{
	const char *text = typed->text;

	if (text == spec)
		return error_set(err, -EINVAL,
				 "the pathspec '%s' could mean two paths: write './%s' for the one "
				 "here, or ':/%s' for the one at the root",
				 spec, text, text);
	return error_set(err, -EINVAL,
			 "the pathspec '%s' could mean './%s' or ':/%s': write '%.*s./%s' for the "
			 "one here, or '%s' for the one at the root",
			 spec, text, text, (int)(text - spec), spec, text, typed->from_root);
}

/* As git does, it takes an absolute path that reaches the root through a symlink. */
static int follow_links_to_root(const char *spec, const char *root_path,
				struct typed_pathspec *typed)
{
	const char *text = typed->text;

	for (const char *end = text; *end;) {
		end += 1 + strcspn(end + 1, "/");

		_cleanup_free_ char *start = strndup(text, (size_t)(end - text));
		_cleanup_free_ char *real = start ? realpath(start, NULL) : NULL;
		if (!real)
			return errno == ENOMEM ? -ENOMEM : 0;
		if (!path_below(real, root_path))
			continue;

		free(typed->from_here);
		typed->from_here = text_format("%.*s%s%s", (int)(text - spec), spec, real, end);
		return typed->from_here ? 0 : -ENOMEM;
	}
	return 0;
}

static int resolve(const struct resolver *resolver, const char *spec, struct strv *out,
		   struct sbx_error *err)
{
	_cleanup_(typed_pathspec_clear) struct typed_pathspec typed = { 0 };
	int at_root = 0;

	int r = typed_pathspec_read(spec, resolver->root_path, resolver->directory, &typed, err);
	if (r < 0)
		return r;
	if (*typed.text == '/' && follow_links_to_root(spec, resolver->root_path, &typed) < 0)
		return error_oom(err);

	int here = names_something(resolver, typed.from_here, err);
	if (here < 0)
		return here;
	/* "*.c" spells no path at the root, so a match here is what it means. */
	if (typed.from_root && !(here && typed.starts_with_wildcard))
		at_root = names_something(resolver, typed.from_root, err);
	if (at_root < 0)
		return at_root;

	if (here && at_root)
		return refuse_ambiguous(spec, &typed, err);
	if (!here && !at_root && typed.is_literal)
		report_notice(resolver->reporter,
			      "warning: the pathspec '%s' names nothing in the workspace", spec);
	return strv_add(out, at_root ? typed.from_root : typed.from_here) < 0 ? error_oom(err) : 0;
}

/* `diff` still shows the sandbox's own files once git has pruned its revision. */
static int open_workspace(const struct sandbox_spec *spec, struct resolver *out,
			  struct sbx_error *err)
{
	_cleanup_error_ struct sbx_error cause = SBX_ERROR_INIT;

	int r = sandbox_open_tree(spec, false, &out->tree, &cause);
	if (r == -ESTALE && spec->policy->base_kind == BASE_REVISION)
		r = sandbox_open_tree_without_base(spec, &out->tree, err);
	else if (r < 0)
		return error_set(err, r, "%s", sbx_error_message(&cause));
	return r < 0 ? r : tree_candidates(out->tree, &out->candidates, err);
}

int sbx_pathspecs_resolve(struct sbx_sandbox *sandbox, const char *cwd,
			  const char *const *pathspecs, char ***ret, struct sbx_error *err)
{
	const struct policy *policy = sandbox->spec.policy;
	_cleanup_strv_ struct strv resolved = { 0 };

	_cleanup_free_ char *real_cwd = cwd ? realpath(cwd, NULL) : NULL;
	if (cwd && !real_cwd)
		return error_errno(err, -errno, "cannot find the directory '%s'", cwd);

	const char *below = real_cwd && policy->base ? path_below(real_cwd, policy->base) : NULL;
	_cleanup_(resolver_clear) struct resolver resolver = {
		.reporter = &sandbox->sbx->reporter,
		.root_path = policy_workspace_path(policy),
		.directory = below ? below : "",
	};

	int r = pathspecs && *pathspecs ? open_workspace(&sandbox->spec, &resolver, err) : 0;
	for (; r >= 0 && pathspecs && *pathspecs; pathspecs++)
		r = resolve(&resolver, *pathspecs, &resolved, err);
	if (r < 0)
		return r;

	char **list = resolved.items ? resolved.items : calloc(1, sizeof(*list));
	if (!list)
		return error_oom(err);
	resolved = (struct strv){ 0 };
	*ret = list;
	return 0;
}
