/* Finding the user's own settings for an agent, on the host. */
#pragma once

#include <stdint.h>

#include "launcher/policy/policy.h"

enum settings_file_kind {
	SETTINGS_COPY,	  /* of the host's file at @content */
	SETTINGS_TEXT,	  /* it holds @content */
	SETTINGS_SYMLINK, /* to @content */
};

struct settings_file {
	enum settings_file_kind kind;
	char *path; /* from the home */
	char *content;
	uint64_t version; /* differs when the file does */
	char *notice;	  /* of the credentials that it lost, or NULL */
};

struct agent_settings {
	struct settings_file *files;
	size_t count;
};

/*
 * Lists in the zeroed @out what the policy's agent is to find in its home. @placeholder stands for
 * its key, and is NULL if it has none.
 */
int agent_settings_collect(const struct policy *policy, const char *state_dir,
			   const char *placeholder, struct agent_settings *out,
			   struct sbx_error *err);
void agent_settings_clear(struct agent_settings *settings);
