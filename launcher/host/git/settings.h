/* The user's git settings, read as git reads them but without starting it. */
#pragma once

#include "fs/git/config_text.h"
#include "launcher/host/git/repository.h"

enum settings_scope {
	SETTINGS_SYSTEM = 1 << 0,
	SETTINGS_USER = 1 << 1,
	SETTINGS_REPOSITORY = 1 << 2,
	SETTINGS_ALL = SETTINGS_SYSTEM | SETTINGS_USER | SETTINGS_REPOSITORY,
};

/* Starts zeroed. The entries stand in the order that they were read, so the last one wins. */
struct settings {
	struct config_entry *entries;
	size_t count;
	struct strv strings; /* what the entries point to */
	char *home;
};

/*
 * Reads the files of @scopes and what they include. A file counts up to its first mistake.
 * @repository, which may be NULL, also decides the conditions of includeIf.
 */
int settings_load(const struct repository *repository, unsigned scopes, struct settings *out,
		  struct sbx_error *err);
void settings_clear(struct settings *settings);

#define _cleanup_settings_ _cleanup_(settings_clear)

/* NULL if @key is not set. A bare name reads as "true". */
const char *settings_get(const struct settings *settings, const char *key);
bool settings_is_true(const struct settings *settings, const char *key);

/*
 * The path that @key names, with "~/" expanded. If it is not set: the file @fallback in the user's
 * git config directory, or NULL if that is NULL too. 0 or -ENOMEM.
 */
int settings_path(const struct settings *settings, const char *key, const char *fallback,
		  char **ret);

/* Appends the file that settings_path() gives to @out. 1, 0 if there is none, or -errno. */
int settings_read_file(const struct settings *settings, const char *key, const char *fallback,
		       struct buffer *out, struct sbx_error *err);
