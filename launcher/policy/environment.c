/* Checking, keeping and resolving variables. No error here repeats a value. */
#include "launcher/policy/environment.h"

#include "common/text.h"

enum {
	/* What execve() takes for one string, its NUL included. */
	ASSIGNMENT_LIMIT = 128 << 10,
};

int env_name_check(const char *name, struct sbx_error *err)
{
	const char *at = name;

	while (*at > ' ' && *at <= '~' && *at != '=')
		at++;
	if (at == name || *at)
		return error_set(err, -EINVAL,
				 "'%s' cannot name a variable; use ASCII without spaces or '='",
				 name);
	return 0;
}

int references_add(struct env_reference **references, size_t *count, const char *dest,
		   const char *source, bool needs_grant)
{
	_cleanup_free_ char *dest_copy = strdup(dest), *source_copy = strdup(source);

	if (!dest_copy || !source_copy || array_grow(references, *count, sizeof(**references)) < 0)
		return -ENOMEM;
	(*references)[(*count)++] =
		(struct env_reference){ TAKE_PTR(dest_copy), TAKE_PTR(source_copy), needs_grant };
	return 0;
}

void references_free(struct env_reference *references, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(references[i].dest);
		free(references[i].source);
	}
	free(references);
}

static void drop_literal(struct strv *literals, const char *name)
{
	for (size_t i = 0; i < literals->count; i++) {
		const char *rest = text_after(literals->items[i], name);

		if (!rest || *rest != '=')
			continue;
		free(literals->items[i]);
		memmove(&literals->items[i], &literals->items[i + 1],
			(literals->count - i) * sizeof(char *));
		literals->count--;
		return;
	}
}

static void drop_reference(struct environment environment, const char *name)
{
	struct env_reference *references = *environment.references;

	for (size_t i = 0; i < *environment.reference_count; i++) {
		if (!streq(references[i].dest, name))
			continue;
		free(references[i].dest);
		free(references[i].source);
		references[i] = references[--*environment.reference_count];
		return;
	}
}

int environment_set(struct environment environment, const char *assignment, struct sbx_error *err)
{
	size_t name_size = strcspn(assignment, "=");

	if (!assignment[name_size])
		return error_set(err, -EINVAL,
				 "'%s' has no value; write NAME=VALUE, or use --pass-env NAME",
				 assignment);

	_cleanup_free_ char *name = strndup(assignment, name_size);
	if (!name)
		return error_oom(err);
	int r = env_name_check(name, err);
	if (r < 0)
		return r;
	if (strlen(assignment) >= ASSIGNMENT_LIMIT)
		return error_set(err, -E2BIG, "the value of %s is over 128K; pass it in a file",
				 name);

	if (strv_env_put(environment.literals, assignment) < 0)
		return error_oom(err);
	drop_reference(environment, name);
	return 0;
}

int environment_refer(struct environment environment, const char *text, bool needs_grant,
		      struct sbx_error *err)
{
	size_t dest_size = strcspn(text, "=");
	_cleanup_free_ char *dest = strndup(text, dest_size);
	const char *source = text[dest_size] ? text + dest_size + 1 : text;

	if (!dest)
		return error_oom(err);
	int r = env_name_check(dest, err);
	if (r >= 0)
		r = env_name_check(source, err);
	if (r < 0)
		return r;

	drop_literal(environment.literals, dest);
	drop_reference(environment, dest);
	r = references_add(environment.references, environment.reference_count, dest, source,
			   needs_grant);
	return r < 0 ? error_oom(err) : 0;
}

int env_lookup(const char *dest, const char *source, const char **ret, struct sbx_error *err)
{
	const char *value = getenv(source);

	if (!value)
		return error_set(err, -EINVAL,
				 "%s is not set, and the sandbox's %s comes from it; export it",
				 source, dest);
	*ret = value;
	return 0;
}

int environment_apply(const struct strv *literals, const struct env_reference *references,
		      size_t reference_count, struct strv *env, struct sbx_error *err)
{
	STRV_FOREACH(assignment, literals)
		if (strv_env_put(env, assignment) < 0)
			return error_oom(err);

	for (size_t i = 0; i < reference_count; i++) {
		const char *value;

		int r = env_lookup(references[i].dest, references[i].source, &value, err);
		if (r < 0)
			return r;
		if (strv_env_set(env, references[i].dest, value) < 0)
			return error_oom(err);
	}
	return 0;
}
