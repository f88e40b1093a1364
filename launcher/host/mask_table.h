/* The tables of masks. Each ends with a zeroed entry. */
#pragma once

enum mask_kind {
	MASK_SMALL,
	MASK_LARGE,	/* too large to search for symlinks at each start */
	MASK_IF_SECRET, /* a file of settings, which shows unless it holds a credential */
};

/* A directory of the home, and the names that are masked in it. */
struct masked_directory {
	const char *directory;
	const char *moved_by; /* "VARIABLE[/PATH]": where it is if that variable is set */
	const char *names;    /* with spaces between them; a last "*" stands for any rest */
	enum mask_kind kind;
};

/* Files that may hold a token in a version manager's directory. Only existing ones are masked. */
struct manager_secret {
	const char *directory; /* from the home; XDG_DATA_HOME moves one in .local/share */
	const char *moved_by;
	const char *pattern; /* with a last "/", it names installations and not files */
};

extern const struct masked_directory masked_directories[];
/* Each names a masked file or directory itself, or several with colons between them. */
extern const char *const masking_variables[];
/* Where a toolchain keeps a registry's token: from the directory that holds its bin/. */
extern const char *const installation_settings[];
extern const struct manager_secret manager_secrets[];
