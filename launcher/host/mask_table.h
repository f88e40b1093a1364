/* The tables of masks. Each ends with a zeroed entry. */
#pragma once

enum mask_size {
	MASK_SMALL,
	MASK_LARGE, /* too large to search for symlinks at each start */
};

/* A directory of the home, and the names that are masked in it. */
struct masked_directory {
	const char *directory;
	const char *moved_by; /* "VARIABLE[/PATH]": where it is if that variable is set */
	const char *names;    /* with spaces between them; a last "*" stands for any rest */
	enum mask_size size;
};

extern const struct masked_directory masked_directories[];
/* Each names a masked file or directory itself, or several with colons between them. */
extern const char *const masking_variables[];
/* Where a toolchain keeps a registry's token: from the directory that holds its bin/. */
extern const char *const installation_settings[];
/* The same for every version that a version manager holds: patterns, from the home. */
extern const char *const versioned_settings[];
