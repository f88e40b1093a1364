/* Stepping through the verbs of all files, and finding one by name. */
#include "tools/sbxctl/verbs/table.h"

#include "common/strv.h"
#include "common/text.h"

static const struct verb *const parts[] = {
	command_verbs, change_verbs,  workspace_verbs, history_verbs,
	job_verbs,     sandbox_verbs, system_verbs,
};

const struct verb *verb_next(const struct verb *verb)
{
	bool passed = !verb;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		for (const struct verb *row = parts[i]; row->name; row++) {
			if (passed)
				return row;
			passed = row == verb;
		}
	}
	return NULL;
}

int verb_find(const char *name, const struct verb **ret, struct sbx_error *err)
{
	_cleanup_strv_ struct strv names = { 0 };

	if (!name)
		return error_set(err, -EINVAL, "a verb is missing; 'sbxctl help' lists them");
	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb)) {
		if (streq(verb->name, name)) {
			*ret = verb;
			return 0;
		}
	}

	if (name[0] == '-')
		return error_set(err, -EINVAL,
				 "a verb must come before '%s'; 'sbxctl help' lists them", name);

	for (const struct verb *verb = verb_next(NULL); verb; verb = verb_next(verb))
		strv_add(&names, verb->name);

	const char *nearest = text_nearest(name, strv_items(&names));
	if (nearest)
		return error_set(err, -EINVAL, "there is no verb '%s'; did you mean '%s'?", name,
				 nearest);
	return error_set(err, -EINVAL, "there is no verb '%s'; 'sbxctl help' lists them", name);
}
