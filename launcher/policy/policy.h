/* What a sandbox may do: options, config and manifest, merged and checked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/json.h"
#include "common/strv.h"

enum base_kind {
	BASE_DIRECTORY,
	BASE_REVISION,
	BASE_EMPTY,
};

enum git_mode {
	GIT_READONLY,
	GIT_PRIVATE,
	GIT_NONE,
};

enum net_mode {
	NET_NONE,
	NET_HOST,
};

enum enforcement {
	ENFORCE_UNSET,
	ENFORCE_FS,
	ENFORCE_FS_NET,
};

enum provider_kind {
	PROVIDER_PROCESS,
	PROVIDER_CONTAINER,
	PROVIDER_NONE,
};

enum host_os {
	OS_LINUX,
	OS_MACOS,
	OS_WINDOWS,
};

#ifdef __APPLE__
#define OS_NATIVE OS_MACOS
#elif !defined(OS_NATIVE)
#define OS_NATIVE OS_LINUX
#endif

/* The names of those values, in their order. Each list ends with NULL. */
extern const char *const base_kind_names[];
extern const char *const git_mode_names[];
extern const char *const net_mode_names[];
extern const char *const enforcement_names[];
extern const char *const provider_names[];

/* One list of globs for each source that gave some, so that a "!" cancels only its own. */
struct glob_sources {
	struct strv *lists;
	size_t count;
};

/* Moves @list into @sources, unless it is empty or already there. 0 or -ENOMEM. */
int glob_sources_add(struct glob_sources *sources, struct strv *list);

struct read_path {
	char *source; /* absolute, with symlinks resolved */
	char *dest;   /* absolute and normalized, as the sandbox sees it */
};

/* Adds copies to an array, in place of an entry with the same @dest. 0 or -ENOMEM. */
int read_paths_put(struct read_path **paths, size_t *count, const char *source, const char *dest);

struct port_pair {
	uint16_t host;
	uint16_t sandbox;
};

/* Adds @pair to an array, unless it is already there. 0 or -ENOMEM. */
int port_pairs_add(struct port_pair **pairs, size_t *count, struct port_pair pair);

/* A variable of the caller's, read at each launch. */
struct env_reference {
	char *dest;
	char *source;
	bool needs_grant; /* an untrusted source asked for it */
};

/* 0 is no limit. */
struct limits {
	uint64_t memory_bytes;
	uint64_t pids;
	uint64_t cpu_ms;
	uint64_t disk_bytes;
};

/* Each field has a row in options.c. None holds a secret's value, so all may be shown. */
struct policy {
	enum base_kind base_kind;
	char *base; /* absolute, with symlinks resolved; NULL for BASE_EMPTY */
	char *rev;  /* as it was typed */
	char *plugin;
	enum git_mode git;
	struct glob_sources protect;
	struct glob_sources hide;
	struct glob_sources reveal;
	struct read_path *reads;
	size_t read_count;
	struct strv writes;	   /* absolute, with symlinks resolved */
	struct strv write_aliases; /* the paths as typed, where those go through a symlink */
	struct strv overlays;	   /* as @writes; their aliases are in @write_aliases too */
	bool caches;		   /* it has a base and no manifest; see policy_has_caches() */
	char *home;		   /* the name of a lasting home, or NULL */
	struct strv home_files;	   /* PATH=TEXT */
	json_t *agent;		   /* as agent.h describes it, or NULL */
	bool nested;
	bool gpu;
	bool linger;	     /* what a command leaves running goes on until `stop` */
	bool served;	     /* made for an untrusted caller, who gets its output */
	bool opened;	     /* `allow` was used, so it is open even if no host is left */
	struct strv natives; /* normalized, from the workspace's root */

	enum net_mode net;
	struct strv allow_hosts;   /* as host_rule_format() writes them */
	struct strv granted_hosts; /* those of them that an untrusted source asked for */
	struct port_pair *publishes;
	size_t publish_count;
	struct port_pair *forwards;
	size_t forward_count;
	enum enforcement enforce;
	bool enforce_given; /* if not, @enforce is derived from the network and the provider */

	struct strv env; /* NAME=VALUE */
	struct env_reference *references;
	size_t reference_count;
	struct strv secrets; /* NAME for a granted one, or NAME@HOST:PORT */

	struct limits limits;
	enum provider_kind provider;
	char *image;
	struct strv container_engine; /* the argv prefix; empty: podman, else docker */
	char *config_path;	      /* absolute; the file need not exist */
	char *piped_grants;	      /* the plugin's grants as JSON, if the config was a pipe */
};

/* What a policy is resolved against. */
struct policy_context {
	const char *state_dir;
	enum host_os os;
	const struct policy *origin; /* for a fork: what the options go on top of; else NULL */
};

/* Reads the config and the manifest, and refuses what is contradictory, unsafe or not granted. */
int policy_resolve(const struct sbx_options *options, const struct policy_context *context,
		   struct policy **ret, struct sbx_error *err);
/* As sbx_options_resolve(). */
int policy_report(const struct sbx_options *options, const char *state_dir, char **ret_json,
		  struct sbx_error *err);
/* A policy of defaults; or with @origin, a copy of all that a fork inherits from it. */
int policy_new(const struct policy *origin, struct policy **ret, struct sbx_error *err);
void policy_clear(struct policy *policy);
void policy_free(struct policy *policy);
DEFINE_CLEANUP(struct policy *, policy_free)

/* The form in sandbox.json and in reports. Equal policies give equal JSON. NULL without memory. */
json_t *policy_to_json(const struct policy *policy);
/* A key that is missing takes its option's default, so adding an option needs no new format. */
int policy_from_json(const json_t *json, struct policy **ret, struct sbx_error *err);

/* Whether what the sandbox reads has a way out: a network, or an untrusted caller. */
bool policy_is_open(const struct policy *policy);

/* Whether it gets the host's package caches. They may hold private code. */
bool policy_has_caches(const struct policy *policy);

/* The workspace's path in the sandbox: the base's path, or /workspace. */
const char *policy_workspace_path(const struct policy *policy);

/*
 * Sets the policy's literals and references in @env. Grants are checked against the config as it is
 * now, and an unset variable is an error.
 */
int policy_apply_env(const struct policy *policy, struct strv *env, struct sbx_error *err);
