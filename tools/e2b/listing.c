/* Lists in pages, and the list of sandboxes with its filters. */
#include <inttypes.h>

#include "common/text.h"
#include "common/units.h"
#include "tools/e2b/processes.h"
#include "tools/http/uri.h"

enum {
	DEFAULT_PAGE_SIZE = 100,
};

/* Keys sort as text. The last one of a page is the token for the next. */
json_t *page_key(uint64_t made_ms, const char *id)
{
	return json_sprintf("%020" PRIu64 "-%s", made_ms, id);
}

static const char *key_of(const json_t *item)
{
	return json_string_value(json_array_get(item, 0));
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(key_of(*(const json_t *const *)a), key_of(*(const json_t *const *)b));
}

int reply_page(struct e2b_call *call, const json_t *items, struct sbx_error *err)
{
	const char *after = field_text(call->query, "nextToken"), *last = NULL;
	const char *limit_text = field_text(call->query, "limit");
	const char *order = field_text(call->query, "order") ?: "desc";
	size_t count = json_array_size(items);
	_cleanup_free_ const json_t **sorted = calloc(count + 1, sizeof(json_t *));
	_cleanup_json_ json_t *page = json_array();
	uint64_t limit = streq(call->request->path, "/sandboxes") ? count : DEFAULT_PAGE_SIZE;
	int direction = streq(order, "asc") ? 1 : -1;

	if (limit_text && parse_count(limit_text, 1, INT32_MAX, &limit, NULL) < 0)
		return error_set(err, -EINVAL, "'limit' must be a number from 1");
	if (!is_choice(order, "asc|desc"))
		return error_set(err, -EINVAL, "'order' must be asc or desc");
	if (!sorted)
		return error_oom(err);

	for (size_t i = 0; i < count; i++)
		sorted[i] = json_array_get(items, i);
	qsort(sorted, count, sizeof(json_t *), compare_items);

	for (size_t i = 0; i < count; i++) {
		const json_t *item = sorted[direction > 0 ? i : count - 1 - i];

		if (after && *after && direction * strcmp(key_of(item), after) <= 0)
			continue;
		if (json_array_size(page) == limit) {
			strv_add_all(&call->request->reply.headers, "X-Next-Token", last);
			break;
		}
		if (json_array_append(page, json_array_get(item, 1)) < 0)
			return error_oom(err);
		last = key_of(item);
	}
	return call_reply(call, HTTP_STATUS_OK, TAKE_PTR(page), err);
}

struct filter {
	struct strv metadata; /* keys and values in turn */
	struct strv states;   /* empty: any */
	const char *template; /* or NULL */
	json_int_t started_after_ms;
};

static void filter_clear(struct filter *filter)
{
	strv_clear(&filter->metadata);
	strv_clear(&filter->states);
}

static int add_decoded(struct strv *to, const char *text, struct sbx_error *err)
{
	char *decoded;

	int r = uri_decode(text, strlen(text), false, &decoded, err);
	return r >= 0 && strv_add_owned(to, decoded) < 0 ? error_oom(err) : r;
}

/* It is a query of its own, whose keys and values the clients encode once more. */
static int read_metadata(const char *query, struct strv *out, struct sbx_error *err)
{
	_cleanup_json_ json_t *pairs = NULL;

	int r = uri_read_query(query, (const struct field[]){ { 0 } }, &pairs, err);
	for (void *at = json_object_iter(pairs); r >= 0 && at;
	     at = json_object_iter_next(pairs, at)) {
		r = add_decoded(out, json_object_iter_key(at), err);
		if (r >= 0)
			r = add_decoded(out, json_string_value(json_object_iter_value(at)), err);
	}
	return r;
}

/* 2030-01-31T12:00:00, then any fraction, and Z or an offset. */
static int read_time(const char *text, json_int_t *ret_ms, struct sbx_error *err)
{
	struct tm parts = { 0 }, zone = { 0 };
	char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
	double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;
	int sign = rest && *rest == '-' ? -1 : 1;

	if (rest && *rest == 'Z')
		rest++;
	else if (rest && (*rest == '+' || *rest == '-'))
		rest = strptime(rest + 1, "%H:%M", &zone);
	if (!rest || *rest || fraction >= 1)
		return error_set(err, -EINVAL, "'%.64s' is not a time like 2030-01-31T12:00:00Z",
				 text);

	parts.tm_min -= sign * (zone.tm_hour * 60 + zone.tm_min);
	*ret_ms = (json_int_t)timegm(&parts) * 1000 + (json_int_t)(fraction * 1000 + 0.5);
	return 0;
}

static int read_filter(const struct e2b_call *call, struct filter *out, struct sbx_error *err)
{
	const json_t *states = json_object_get(call->query, "state");
	const char *started_after = field_text(call->query, "startedAfter");

	for (size_t i = 0; i < json_array_size(states); i++)
		strv_split(&out->states, json_string_value(json_array_get(states, i)), ',');
	/* E2B's first version of the route lists only those that run. */
	if (streq(call->request->path, "/sandboxes"))
		strv_add(&out->states, "running");
	if (out->states.failed)
		return error_oom(err);
	STRV_FOREACH(state, &out->states)
		if (!is_choice(state, "running|paused"))
			return error_set(err, -EINVAL, "'state' must be running or paused");
	out->template = field_text(call->query, "template");

	int r = started_after ? read_time(started_after, &out->started_after_ms, err) : 0;
	return r < 0 ? r
		     : read_metadata(field_text(call->query, "metadata") ?: "", &out->metadata,
				     err);
}

static bool passes(const struct filter *filter, const struct record *record)
{
	for (size_t i = 0; i < filter->metadata.count; i += 2) {
		const char *value = field_text(record->metadata, filter->metadata.items[i]);

		if (!value || !streq(value, filter->metadata.items[i + 1]))
			return false;
	}
	return record->started_ms >= filter->started_after_ms &&
	       (!filter->template || streq(filter->template, record->template)) &&
	       (filter->states.count == 0 ||
		strv_contains(&filter->states, record->paused ? "paused" : "running"));
}

static int list_sandboxes(struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_(filter_clear) struct filter filter = { 0 };
	_cleanup_json_ json_t *notes = NULL, *items = json_array();
	_cleanup_record_ struct record record = { 0 };
	const char *id;
	json_t *note;

	int r = read_filter(call, &filter, err);
	if (r >= 0)
		r = notes_load(call->e2b->service->sbx, RECORD_NOTE, &notes, err);
	if (r < 0)
		return r;

	json_object_foreach(notes, id, note) {
		if (!record_parse(note, &record) || !passes(&filter, &record) ||
		    expiry_has_passed(call->e2b, id, &record))
			continue;

		json_t *item = json_pack("[o, o]", page_key((uint64_t)record.started_ms, id),
					 sandbox_describe(id, &record));
		if (json_array_append_new(items, item) < 0)
			return error_oom(err);
	}
	return reply_page(call, items, err);
}

int e2b_count(struct e2b *e2b, struct e2b_counts *ret, struct sbx_error *err)
{
	struct e2b_counts counts = { .processes = process_table_count(e2b->processes) };
	_cleanup_record_ struct record record = { 0 };
	_cleanup_json_ json_t *notes = NULL;
	const char *id;
	json_t *note;

	int r = notes_load(e2b->service->sbx, RECORD_NOTE, &notes, err);
	if (r < 0)
		return r;

	json_object_foreach(notes, id, note) {
		if (!record_parse(note, &record) || expiry_has_passed(e2b, id, &record))
			continue;
		counts.running += !record.paused;
		counts.paused += record.paused;
	}
	*ret = counts;
	return 0;
}

const struct e2b_route listing_routes[] = {
	{ "GET", "/sandboxes", .run = list_sandboxes },
	{ "GET", "/v2/sandboxes", .run = list_sandboxes },
	{ 0 },
};
