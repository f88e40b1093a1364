/* Making, copying, storing and freeing a policy, each by one pass over the options table. */
#include "launcher/policy/policy.h"

#include "common/text.h"
#include "launcher/policy/agent.h"
#include "launcher/policy/options.h"

const char *const base_kind_names[] = { "directory", "revision", "empty", NULL };
const char *const git_mode_names[] = { "readonly", "private", "none", NULL };
const char *const net_mode_names[] = { "none", "host", NULL };
const char *const enforcement_names[] = { "unset", "fs", "fs+net", NULL };
const char *const provider_names[] = { "process", "container", "none", NULL };

static bool lists_equal(const struct strv *a, const struct strv *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (!streq(a->items[i], b->items[i]))
			return false;
	return true;
}

int glob_sources_add(struct glob_sources *sources, struct strv *list)
{
	bool adds_nothing = list->count == 0;

	if (list->failed)
		return -ENOMEM;
	for (size_t i = 0; i < sources->count; i++)
		adds_nothing |= lists_equal(&sources->lists[i], list);
	if (adds_nothing) {
		strv_clear(list);
		return 0;
	}

	if (array_grow(&sources->lists, sources->count, sizeof(*list)) < 0)
		return -ENOMEM;
	sources->lists[sources->count++] = *list;
	*list = (struct strv){ 0 };
	return 0;
}

int read_paths_put(struct read_path **paths, size_t *count, const char *source, const char *dest)
{
	for (size_t i = 0; i < *count; i++)
		if (streq((*paths)[i].dest, dest))
			return text_replace(&(*paths)[i].source, source);

	_cleanup_free_ char *source_copy = strdup(source), *dest_copy = strdup(dest);
	if (!source_copy || !dest_copy || array_grow(paths, *count, sizeof(**paths)) < 0)
		return -ENOMEM;
	(*paths)[(*count)++] = (struct read_path){ TAKE_PTR(source_copy), TAKE_PTR(dest_copy) };
	return 0;
}

int port_pairs_add(struct port_pair **pairs, size_t *count, struct port_pair pair)
{
	for (size_t i = 0; i < *count; i++)
		if ((*pairs)[i].host == pair.host && (*pairs)[i].sandbox == pair.sandbox)
			return 0;
	if (array_grow(pairs, *count, sizeof(pair)) < 0)
		return -ENOMEM;
	(*pairs)[(*count)++] = pair;
	return 0;
}

/* NULL for a row that has no field in a policy. */
static const char *stored_key(const struct option_row *row)
{
	if (!row->field)
		return NULL;
	return row->stored_key ? row->stored_key : row->key;
}

static int set_default(struct policy *policy, const struct option_row *row)
{
	const struct option_use use = { row, row->initial, .policy = policy };

	return row->initial ? option_apply(&use, NULL) : 0;
}

static int copy_field(const struct option_row *row, struct policy *to, const struct policy *from)
{
	if (row->field->copy)
		return row->field->copy(option_field(row, to), option_field(row, from));
	memcpy(option_field(row, to).at, option_field(row, from).at, row->field->size);
	return 0;
}

int policy_new(const struct policy *origin, struct policy **ret, struct sbx_error *err)
{
	_cleanup_(policy_freep) struct policy *policy = calloc(1, sizeof(*policy));

	if (!policy)
		return error_oom(err);
	for (const struct option_row *row = option_table; row < option_table_end; row++) {
		if (!stored_key(row))
			continue;
		int r = origin && !row->not_inherited ? copy_field(row, policy, origin)
						      : set_default(policy, row);
		if (r < 0)
			return error_oom(err);
	}
	*ret = TAKE_PTR(policy);
	return 0;
}

void policy_clear(struct policy *policy)
{
	for (const struct option_row *row = option_table; row < option_table_end; row++)
		if (stored_key(row) && row->field->clear)
			row->field->clear(option_field(row, policy));
	*policy = (struct policy){ 0 };
}

void policy_free(struct policy *policy)
{
	if (policy)
		policy_clear(policy);
	free(policy);
}

bool policy_is_open(const struct policy *policy)
{
	return policy->allow_hosts.count > 0 || policy->secrets.count > 0 ||
	       policy->forward_count > 0 || policy->net == NET_HOST || policy->served ||
	       policy->opened;
}

bool policy_has_caches(const struct policy *policy)
{
	return policy->caches && !policy_is_open(policy);
}

const char *policy_workspace_path(const struct policy *policy)
{
	return policy->base ? policy->base : "/workspace";
}

json_t *policy_to_json(const struct policy *policy)
{
	_cleanup_json_ json_t *json = json_object();

	for (const struct option_row *row = option_table; row < option_table_end; row++) {
		const char *key = stored_key(row);

		if (key && json_object_set_new(json, key,
					       row->field->write(option_field(row, policy))) < 0)
			return NULL;
	}
	return TAKE_PTR(json);
}

static int read_field(const struct option_row *row, const json_t *json, struct policy *policy)
{
	struct field_ref field = option_field(row, policy);

	int r = row->field->read(field, json);
	if (r < 0 || row->field != &field_string || !row->value)
		return r;

	/* A plugin's or a home's name becomes part of a path, so a string is checked again. */
	const char *text = *(char **)field.at;
	return text && value_check(row->value, text, NULL) < 0 ? -EBADMSG : 0;
}

static bool policy_is_complete(const struct policy *policy)
{
	return policy->plugin && policy->config_path &&
	       (policy->base_kind == BASE_EMPTY) == !policy->base &&
	       (policy->base_kind == BASE_REVISION) == !!policy->rev &&
	       (policy->provider != PROVIDER_CONTAINER || policy->image);
}

int policy_from_json(const json_t *json, struct policy **ret, struct sbx_error *err)
{
	_cleanup_(policy_freep) struct policy *policy = calloc(1, sizeof(*policy));

	if (!policy)
		return error_oom(err);
	for (const struct option_row *row = option_table; row < option_table_end; row++) {
		const char *key = stored_key(row);
		if (!key)
			continue;

		const json_t *value = json_object_get(json, key);
		int r = value		      ? read_field(row, value, policy)
			: row->must_be_stored ? -EBADMSG
					      : set_default(policy, row);
		if (r == -ENOMEM)
			return error_oom(err);
		if (r < 0)
			return error_set(err, r, "the stored policy has no valid '%s'", key);
	}
	if (!policy_is_complete(policy))
		return error_set(err, -EBADMSG, "the stored policy is incomplete");

	int r = policy->agent ? agent_check_stored(policy->agent, err) : 0;
	if (r < 0)
		return error_prefix(err, r == -ENOMEM ? r : -EBADMSG, "the stored policy");
	*ret = TAKE_PTR(policy);
	return 0;
}
