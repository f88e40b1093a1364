/* Telling by its name whether a project's file may hold a secret. */
#pragma once

enum secret_file {
	SECRET_FILE_NONE,
	SECRET_FILE_WHOLE,    /* such as .env: all of it is secret */
	SECRET_FILE_SETTINGS, /* a package manager's, which may hold a registry's token */
};

/* What a project's file at @path is. What packages ship in node_modules is public. */
enum secret_file secret_file_kind(const char *path);
