/* The functions of each field type. docs/format.md describes the JSON. */
#include "launcher/policy/fields.h"

#include "common/text.h"
#include "launcher/policy/environment.h"

/* Adds @value to *@container, as jansson's *_new() do. A failure leaves NULL there. */
static void put(json_t **container, const char *key, json_t *value)
{
	if ((key ? json_object_set_new(*container, key, value)
		 : json_array_append_new(*container, value)) < 0)
		json_decref(TAKE_PTR(*container));
}

static json_t *write_flag(struct field_ref field)
{
	return json_boolean(*(bool *)field.at);
}

static int read_flag(struct field_ref field, const json_t *json)
{
	*(bool *)field.at = json_is_true(json);
	return json_is_boolean(json) ? 0 : -EBADMSG;
}

const struct field_type field_flag = { write_flag, read_flag, .size = sizeof(bool) };

_Static_assert(sizeof(enum git_mode) == sizeof(unsigned), "enums are accessed as unsigned");

static json_t *write_choice(struct field_ref field)
{
	return json_string(field.choices[*(unsigned *)field.at]);
}

static int read_choice(struct field_ref field, const json_t *json)
{
	int index = json_is_string(json) ? text_index(json_string_value(json), field.choices) : -1;

	if (index < 0)
		return -EBADMSG;
	*(unsigned *)field.at = (unsigned)index;
	return 0;
}

const struct field_type field_choice = { write_choice, read_choice, .size = sizeof(unsigned) };

static json_t *write_limit(struct field_ref field)
{
	return json_unless_zero(*(uint64_t *)field.at);
}

static int read_limit(struct field_ref field, const json_t *json)
{
	json_int_t limit = json_integer_value(json);

	*(uint64_t *)field.at = (uint64_t)limit;
	return limit > 0 || json_is_null(json) ? 0 : -EBADMSG;
}

const struct field_type field_limit = { write_limit, read_limit, .size = sizeof(uint64_t) };

static json_t *write_string(struct field_ref field)
{
	return json_bytes(*(char **)field.at);
}

static int read_string(struct field_ref field, const json_t *json)
{
	return json_read_bytes(json, field.at);
}

static int copy_string(struct field_ref field, struct field_ref from)
{
	const char *text = *(char **)from.at;

	return text ? text_replace(field.at, text) : 0;
}

static void clear_pointer(struct field_ref field)
{
	freep(field.at);
}

const struct field_type field_string = { write_string, read_string, copy_string, clear_pointer, 0 };

static json_t *write_object(struct field_ref field)
{
	return *(json_t **)field.at ? json_deep_copy(*(json_t **)field.at) : json_null();
}

static int read_object(struct field_ref field, const json_t *json)
{
	if (!json_is_object(json))
		return !json || json_is_null(json) ? 0 : -EBADMSG;
	*(json_t **)field.at = json_deep_copy(json);
	return *(json_t **)field.at ? 0 : -ENOMEM;
}

static int copy_object(struct field_ref field, struct field_ref from)
{
	return read_object(field, *(json_t **)from.at);
}

static void clear_object(struct field_ref field)
{
	json_decrefp(field.at);
}

const struct field_type field_object = { write_object, read_object, copy_object, clear_object, 0 };

static json_t *write_list(struct field_ref field)
{
	return json_bytes_list(field.at);
}

static int read_list(struct field_ref field, const json_t *json)
{
	return json_read_bytes_list(json, field.at);
}

static int copy_list(struct field_ref field, struct field_ref from)
{
	return strv_extend(field.at, strv_items(from.at));
}

static void clear_list(struct field_ref field)
{
	strv_clear(field.at);
}

const struct field_type field_list = { write_list, read_list, copy_list, clear_list, 0 };
const struct field_type field_set = { write_list, read_list, copy_list, clear_list, 0 };

static json_t *write_literals(struct field_ref field)
{
	json_t *json = json_object();

	STRV_FOREACH(assignment, field.at) {
		size_t size = strcspn(assignment, "=");
		_cleanup_free_ char *name = strndup(assignment, size);

		put(&json, name ? name : "", name ? json_bytes(assignment + size + 1) : NULL);
	}
	return json;
}

static int read_literals(struct field_ref field, const json_t *json)
{
	const char *name;
	json_t *member;

	json_object_foreach((json_t *)json, name, member) {
		_cleanup_free_ char *value = NULL;

		int r = json_read_bytes(member, &value);
		if (r < 0)
			return r;
		if (!value || env_name_check(name, NULL) < 0)
			return -EBADMSG;
		if (strv_addf(field.at, "%s=%s", name, value) < 0)
			return -ENOMEM;
	}
	return json_is_object(json) ? 0 : -EBADMSG;
}

const struct field_type field_literals = { write_literals, read_literals, copy_list, clear_list,
					   0 };

static json_t *write_globs(struct field_ref field)
{
	const struct glob_sources *sources = field.at;
	json_t *json = json_array();

	for (size_t i = 0; i < sources->count; i++)
		put(&json, NULL, json_bytes_list(&sources->lists[i]));
	return json;
}

static int read_globs(struct field_ref field, const json_t *json)
{
	int r = json_is_array(json) ? 0 : -EBADMSG;

	for (size_t i = 0; r >= 0 && i < json_array_size(json); i++) {
		_cleanup_strv_ struct strv list = { 0 };

		r = json_read_bytes_list(json_array_get(json, i), &list);
		if (r >= 0)
			r = glob_sources_add(field.at, &list);
	}
	return r;
}

static int copy_globs(struct field_ref field, struct field_ref from)
{
	const struct glob_sources *sources = from.at;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < sources->count; i++) {
		_cleanup_strv_ struct strv list = { 0 };

		strv_extend(&list, strv_items(&sources->lists[i]));
		r = glob_sources_add(field.at, &list);
	}
	return r;
}

static void clear_globs(struct field_ref field)
{
	struct glob_sources *sources = field.at;

	for (size_t i = 0; i < sources->count; i++)
		strv_clear(&sources->lists[i]);
	free(sources->lists);
}

const struct field_type field_globs = { write_globs, read_globs, copy_globs, clear_globs, 0 };

static json_t *write_reads(struct field_ref field)
{
	const struct read_path *reads = *(struct read_path **)field.at;
	json_t *json = json_array();

	for (size_t i = 0; i < *field.count; i++)
		put(&json, NULL,
		    json_pack("{s:o,s:o}", "source", json_bytes(reads[i].source), "dest",
			      json_bytes(reads[i].dest)));
	return json;
}

static int read_reads(struct field_ref field, const json_t *json)
{
	int r = json_is_array(json) ? 0 : -EBADMSG;

	for (size_t i = 0; r >= 0 && i < json_array_size(json); i++) {
		const json_t *entry = json_array_get(json, i);
		_cleanup_free_ char *source = NULL, *dest = NULL;

		r = json_read_bytes(json_object_get(entry, "source"), &source);
		if (r >= 0)
			r = json_read_bytes(json_object_get(entry, "dest"), &dest);
		if (r >= 0)
			r = source && dest ? read_paths_put(field.at, field.count, source, dest)
					   : -EBADMSG;
	}
	return r;
}

static int copy_reads(struct field_ref field, struct field_ref from)
{
	const struct read_path *reads = *(struct read_path **)from.at;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < *from.count; i++)
		r = read_paths_put(field.at, field.count, reads[i].source, reads[i].dest);
	return r;
}

static void clear_reads(struct field_ref field)
{
	struct read_path *reads = *(struct read_path **)field.at;

	for (size_t i = 0; i < *field.count; i++) {
		free(reads[i].source);
		free(reads[i].dest);
	}
	free(reads);
}

const struct field_type field_reads = { write_reads, read_reads, copy_reads, clear_reads, 0 };

static json_t *write_ports(struct field_ref field)
{
	const struct port_pair *pairs = *(struct port_pair **)field.at;
	json_t *json = json_array();

	for (size_t i = 0; i < *field.count; i++)
		put(&json, NULL,
		    json_pack("{s:i,s:i}", "host", pairs[i].host, "sandbox", pairs[i].sandbox));
	return json;
}

static int read_ports(struct field_ref field, const json_t *json)
{
	int r = json_is_array(json) ? 0 : -EBADMSG;

	for (size_t i = 0; r >= 0 && i < json_array_size(json); i++) {
		const json_t *entry = json_array_get(json, i);
		json_int_t host = json_integer_value(json_object_get(entry, "host"));
		json_int_t sandbox = json_integer_value(json_object_get(entry, "sandbox"));

		if (host < 1 || host > UINT16_MAX || sandbox < 1 || sandbox > UINT16_MAX)
			return -EBADMSG;
		r = port_pairs_add(field.at, field.count,
				   (struct port_pair){ (uint16_t)host, (uint16_t)sandbox });
	}
	return r;
}

static int copy_ports(struct field_ref field, struct field_ref from)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < *from.count; i++)
		r = port_pairs_add(field.at, field.count, (*(struct port_pair **)from.at)[i]);
	return r;
}

const struct field_type field_ports = { write_ports, read_ports, copy_ports, clear_pointer, 0 };

static json_t *write_references(struct field_ref field)
{
	const struct env_reference *references = *(struct env_reference **)field.at;
	json_t *json = json_object();

	for (size_t i = 0; i < *field.count; i++)
		put(&json, references[i].dest,
		    json_pack("{s:s,s:b}", "source", references[i].source, "needs_grant",
			      references[i].needs_grant));
	return json;
}

static int read_references(struct field_ref field, const json_t *json)
{
	const char *name;
	json_t *member;

	json_object_foreach((json_t *)json, name, member) {
		const char *source = json_string_value(json_object_get(member, "source"));
		const json_t *needs_grant = json_object_get(member, "needs_grant");

		if (!source || !json_is_boolean(needs_grant))
			return -EBADMSG;

		int r = references_add(field.at, field.count, name, source,
				       json_is_true(needs_grant));
		if (r < 0)
			return r;
	}
	return json_is_object(json) ? 0 : -EBADMSG;
}

static int copy_references(struct field_ref field, struct field_ref from)
{
	const struct env_reference *references = *(struct env_reference **)from.at;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < *from.count; i++)
		r = references_add(field.at, field.count, references[i].dest, references[i].source,
				   references[i].needs_grant);
	return r;
}

static void clear_references(struct field_ref field)
{
	references_free(*(struct env_reference **)field.at, *field.count);
}

const struct field_type field_references = { write_references, read_references, copy_references,
					     clear_references, 0 };
