/* The public calls on options and profiles. */
#include "launcher/policy/profiles.h"
#include "launcher/policy/source.h"
#include "launcher/state/sandbox.h"

const struct sbx_option_info *sbx_option_at(size_t index)
{
	for (const struct option_row *row = option_table; row < option_table_end; row++)
		if (row->info.name && index-- == 0)
			return &row->info;
	return NULL;
}

int sbx_options_new(struct sbx_options **ret, struct sbx_error *err)
{
	struct sbx_options *options = calloc(1, sizeof(*options));

	if (!options)
		return error_oom(err);
	*ret = options;
	return 0;
}

void sbx_options_free(struct sbx_options *options)
{
	if (!options)
		return;
	source_clear(&options->own);
	for (size_t i = 0; i < options->request_count; i++)
		source_clear(&options->requests[i]);
	free(options->requests);
	free(options);
}

/* Moves @request into @options. */
static int append_request(struct sbx_options *options, struct source *request,
			  struct sbx_error *err)
{
	if (array_grow(&options->requests, options->request_count, sizeof(*request)) < 0)
		return error_oom(err);
	options->requests[options->request_count++] = *request;
	*request = (struct source){ 0 };
	return 0;
}

int sbx_options_copy(const struct sbx_options *options, struct sbx_options **ret,
		     struct sbx_error *err)
{
	struct sbx_options *copy;

	int r = sbx_options_new(&copy, err);
	if (r < 0)
		return r;

	r = source_extend(&copy->own, &options->own, err);
	for (size_t i = 0; r >= 0 && i < options->request_count; i++) {
		_cleanup_source_ struct source request = { 0 };

		r = source_extend(&request, &options->requests[i], err);
		if (r >= 0)
			r = append_request(copy, &request, err);
	}
	if (r < 0) {
		sbx_options_free(copy);
		return r;
	}
	*ret = copy;
	return 0;
}

int sbx_options_set(struct sbx_options *options, const char *name, const char *value,
		    struct sbx_error *err)
{
	const struct option_row *option;

	int r = option_by_name(name, value, SBX_OPTION_POLICY, &option, err);
	if (r < 0)
		return r;
	r = source_add(&options->own, option, value ? value : "true", err);
	return r < 0 ? error_prefix(err, r, "--%s", name) : 0;
}

int sbx_options_add_request(struct sbx_options *options, const char *json, size_t size,
			    struct sbx_error *err)
{
	_cleanup_source_ struct source request = { 0 };
	_cleanup_json_ json_t *document = NULL;

	int r = document_parse(json, size, &document, err);
	if (r >= 0)
		r = source_from_untrusted(document, &request, err);
	if (r < 0)
		return error_prefix(err, r, "the request");
	return append_request(options, &request, err);
}

int sbx_options_resolve(struct sbx *sbx, const struct sbx_options *options, char **ret_json,
			struct sbx_error *err)
{
	return policy_report(options, sbx->state_dir, ret_json, err);
}

int sbx_profiles(const char *config_path, char **ret_json, struct sbx_error *err)
{
	_cleanup_config_ struct config config = { 0 };
	_cleanup_json_ json_t *list = NULL;

	int r = config_load(config_path, &config, err);
	if (r >= 0)
		r = profiles_list(&config, &list, err);
	return r < 0 ? r : json_to_text(list, ret_json, err);
}
