/* Where package managers and compilers keep what they have fetched and built. */
#pragma once

enum {
	MAX_CACHE_VARIABLES = 4,
};

struct package_cache {
	const char *in_home; /* where it is by default */
	/*
	 * The variables that move it, each as NAME or NAME/BELOW. The first that is set counts. Of
	 * a value that lists several directories, so does the first.
	 */
	const char *moved_by[MAX_CACHE_VARIABLES + 1];
	const char *setting;	   /* NAME=VALUE that the tool needs to use it inside, or NULL */
	const char *path_variable; /* must hold its path for the tool to use it inside, or NULL */
};

/* Ends with a zeroed row. */
extern const struct package_cache package_caches[];
