/*
 * Most programs take their authorities from a variable. The system's own lists are covered too,
 * for those that read none, or that were started with an empty environment.
 *
 * Running commands have the lists mounted, so they are never replaced. Their directory is named by
 * two hashes: of the sandbox's authority, and of all that they hold.
 */
#include "launcher/plan/provider/trust.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/subtree.h"
#include "common/text.h"
#include "launcher/state/ids.h"

#define TRUST_INSIDE "/run/sbx/trust"

#define ALL "all.pem"
#define EXTRA "extra.pem" /* for a program that adds them to a list of its own */
#define JAVA "cacerts"

enum {
	LARGEST_LIST = 16 << 20,
};

/* Where each family of systems has them. */
static const char *const system_lists[] = { "/etc/ssl/certs/ca-certificates.crt",
					    "/etc/pki/tls/certs/ca-bundle.crt",
					    "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", NULL };
static const char *const system_java_stores[] = { "/etc/ssl/certs/java/cacerts",
						  "/etc/pki/java/cacerts",
						  "/var/lib/ca-certificates/java-cacerts", NULL };

static char *first_existing(const char *const *paths)
{
	char *found = NULL;

	for (; !found && *paths; paths++)
		found = realpath(*paths, NULL);
	return found;
}

static void append_first(const char *const *paths, struct buffer *out)
{
	_cleanup_free_ char *path = first_existing(paths);
	size_t start = out->size;

	if (path && read_file_at(AT_FDCWD, path, LARGEST_LIST, out) < 0)
		buffer_truncate(out, start);
}

void append_system_authorities(struct buffer *out)
{
	append_first(system_lists, out);
}

void append_system_java_store(struct buffer *out)
{
	append_first(system_java_stores, out);
}

/* @extra_size bytes at the start of @all are the extra ones. */
static int write_lists(const char *directory, const struct buffer *all, size_t extra_size,
		       const struct buffer *java_store)
{
	_cleanup_free_ char *temporary = text_format("%s.XXXXXX", directory);

	if (!temporary)
		return -ENOMEM;
	if (!mkdtemp(temporary))
		return negative_errno();

	_cleanup_close_ int fd = open_directory_at(AT_FDCWD, temporary);
	int r = fd < 0 ? fd : write_file_at(fd, ALL, all->data, all->size, 0644, 0);
	if (r >= 0)
		r = write_file_at(fd, EXTRA, all->data, extra_size, 0644, 0);
	if (r >= 0)
		r = write_file_at(fd, JAVA, java_store->data, java_store->size, 0644, 0);
	if (r >= 0 && rename(temporary, directory) < 0 && errno != ENOTEMPTY && errno != EEXIST)
		r = negative_errno();
	subtree_remove(AT_FDCWD, temporary, NULL);
	return r;
}

/* An authority ends with its proxy, so the lists of any but the present one are of no use. */
static void remove_lists_of_others(const char *parent, const char *present)
{
	_cleanup_close_ int fd = open_directory_at(AT_FDCWD, parent);
	_cleanup_strv_ struct strv names = { 0 };

	if (fd < 0 || list_names_at(fd, ".", &names) < 0)
		return;
	STRV_FOREACH(name, &names)
		if (strncmp(name, present, strcspn(present, "-")) != 0)
			subtree_remove(fd, name, NULL);
}

int trust_write(const struct sandbox_spec *spec, const char *own, const char *named,
		const struct buffer *java_store, char **ret, struct sbx_error *err)
{
	_cleanup_free_ char *parent = path_join(spec->dir, SANDBOX_TRUST);
	_cleanup_buffer_ struct buffer all = { 0 };

	/* Ours is first, because some programs stop at a certificate that they cannot read. */
	buffer_printf(&all, "%s%s", own, named);
	size_t extra_size = all.size;
	append_system_authorities(&all);
	if (!parent || all.failed)
		return error_oom(err);

	_cleanup_free_ char *directory = text_format(
		"%s/%016" PRIx64 "-%016" PRIx64, parent, hash_bytes(own, strlen(own)),
		hash_bytes(all.data, all.size) ^ hash_bytes(java_store->data, java_store->size));
	if (!directory)
		return error_oom(err);

	int r = mkdir(parent, 0700) < 0 && errno != EEXIST ? negative_errno() : 0;
	if (r >= 0 && access(directory, F_OK) < 0) {
		remove_lists_of_others(parent, path_basename(directory));
		r = write_lists(directory, &all, extra_size, java_store);
	}
	if (r < 0)
		return error_errno(err, r, "cannot write '%s'", directory);
	*ret = TAKE_PTR(directory);
	return 0;
}

/* Puts the list @name over the first of @paths, if the command sees the host's file there. */
static void cover(struct mount_list *mounts, const char *directory, const char *name,
		  const char *const *paths)
{
	_cleanup_free_ char *source = path_join(directory, name), *dest = first_existing(paths);
	const struct mount_entry *around = dest ? mount_list_innermost(mounts, dest) : NULL;

	mounts->failed |= !source;
	if (source && around && (around->kind == MOUNT_READ || around->kind == MOUNT_PUBLIC) &&
	    streq(around->source, around->dest))
		mount_list_add(mounts, MOUNT_READ, source, dest);
}

int launch_trust(struct launch *launch, const char *directory, struct sbx_error *err)
{
	const char *inside = launch->own_root ? TRUST_INSIDE : directory;
	_cleanup_free_ char *all = path_join(inside, ALL), *extra = path_join(inside, EXTRA);

	if (!all || !extra)
		return error_oom(err);
	set_authority_variables(all, extra, &launch->env);
	mount_list_add(&launch->mounts, MOUNT_READ, directory, inside);
	if (launch->own_root) {
		cover(&launch->mounts, directory, ALL, system_lists);
		cover(&launch->mounts, directory, JAVA, system_java_stores);
	}
	mount_list_sort(&launch->mounts);
	return launch->mounts.failed || launch->env.failed ? error_oom(err) : 0;
}

int launch_preview_trust(struct launch *launch, struct sbx_error *err)
{
	_cleanup_free_ char *directory = path_join(launch->spec->dir, SANDBOX_TRUST "/HASH");

	return directory ? launch_trust(launch, directory, err) : error_oom(err);
}
