/* What one source asks for: the command line, a profile, a manifest, a request. */
#pragma once

#include "launcher/policy/options.h"

struct setting {
	const struct option_row *option;
	char *value;
};

/* Starts zeroed. Each setting is well formed, and one that this kind of source may make. */
struct source {
	struct setting *settings;
	size_t count;
};

struct sbx_options {
	struct source own;
	struct source *requests;
	size_t request_count;
};

/* Checks @value and appends it. A flag's value is "true" or "false". */
int source_add(struct source *source, const struct option_row *option, const char *value,
	       struct sbx_error *err);
int source_extend(struct source *source, const struct source *more, struct sbx_error *err);
/* Adds the keys of @object. One that needs more than @trust is -EPERM. */
int source_from_json(const json_t *object, enum option_trust trust, struct source *out,
		     struct sbx_error *err);
/* The same for a whole manifest or request. */
int source_from_untrusted(json_t *document, struct source *out, struct sbx_error *err);
void source_clear(struct source *source);

#define _cleanup_source_ _cleanup_(source_clear)

/* The last value that @source gives the option with the JSON key @key, or NULL. */
const char *source_value(const struct source *source, const char *key);
/* Appends all of its values. Only a glob may repeat, since after a "!" that has a meaning. */
int source_values(const struct source *source, const char *key, struct strv *out,
		  struct sbx_error *err);
