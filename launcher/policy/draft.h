/* A policy while its sources are being folded into it, one setting at a time. */
#pragma once

#include "launcher/policy/policy.h"

struct draft {
	struct policy policy;

	/* Paths as they were typed. Nothing looks at a disk until every source has spoken. */
	char *base;
	char *manifest;
	struct strv reads;
	struct strv writes;
	struct strv natives;
	bool empty;

	/* Of the source that is being applied. */
	bool untrusted;
	struct strv protect;
	struct strv hide;
};

void draft_clear(struct draft *draft);

/* Ends a source: its globs become lists of their own in the policy. */
int draft_finish_source(struct draft *draft, struct sbx_error *err);

/* Puts a copy of @value, which may not be empty, in place of *@field. */
int setting_replace(char **field, const char *value, struct sbx_error *err);

/* Each checks the form of @value, and records it. A flag's value is "true" or "false". */
typedef int draft_set_fn(struct draft *draft, const char *value, struct sbx_error *err);

draft_set_fn draft_set_base, draft_set_rev, draft_set_empty, draft_set_plugin, draft_set_git,
	draft_add_protect, draft_add_hide, draft_add_read, draft_add_write, draft_set_home,
	draft_set_nested, draft_add_native, draft_set_net, draft_add_host, draft_add_publish,
	draft_add_forward, draft_set_enforce, draft_add_env, draft_add_reference, draft_add_secret,
	draft_set_memory, draft_set_pids, draft_set_cpu_time, draft_set_disk, draft_set_provider,
	draft_set_image, draft_check_profile, draft_check_config, draft_set_manifest;
