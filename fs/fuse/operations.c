/*
 * The FUSE requests: each is decoded, makes one call into the tree, and is answered once.
 *
 * Speed depends on the number of requests, so the kernel may cache everything for ever
 * (invalidate.c tells it what to forget). Whatever it can do alone is left unimplemented, so that
 * it stops asking: flush, opendir, locks, access and, where the rules allow, open.
 *
 * lseek is left out for another reason: the kernel asks without writing shared mappings back first,
 * so a copy that trusted the holes of the content file would lose what those mappings hold.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/platform.h"
#include "common/text.h"
#include "fs/fuse/internal.h"

#define FOR_EVER 1e9

enum {
	/* Programs size their buffers by st_blksize, and each write costs a request. */
	PREFERRED_IO_SIZE = 64 << 10,
	/* The flags of fallocate(2), as the protocol carries them. */
	WIRE_KEEP_SIZE = 1 << 0,
	WIRE_PUNCH_HOLE = 1 << 1,
	WIRE_ZERO_RANGE = 1 << 4,
};

static struct server *server_of(fuse_req_t request)
{
	return fuse_req_userdata(request);
}

struct tree *tree_of(fuse_req_t request)
{
	return server_of(request)->tree;
}

/* The kernel only ever sends back a number that it was given and has not forgotten. */
struct node *node_of(fuse_req_t request, fuse_ino_t number)
{
	return number == FUSE_ROOT_ID ? tree_root(tree_of(request))
				      : (struct node *)(uintptr_t)number;
}

fuse_ino_t number_of_node(const struct server *server, const struct node *node)
{
	return node == tree_root(server->tree) ? FUSE_ROOT_ID : (uintptr_t)node;
}

static struct stat attributes_of(const struct server *server, const struct found *found)
{
	struct stat status = found->status;

	status.st_blksize = S_ISREG(status.st_mode) ? PREFERRED_IO_SIZE : 0;
	if (server->options.single_owner) {
		status.st_uid = server->uid;
		status.st_gid = server->gid;
	}
	/* Without open requests, only the mode can keep a writable shared mapping off the file. */
	if (!server->options.open_requests && S_ISREG(status.st_mode) &&
	    node_is_read_only(found->node))
		status.st_mode &= ~(mode_t)0222;
	return status;
}

static struct fuse_entry_param entry_of(const struct server *server, const struct found *found)
{
	return (struct fuse_entry_param){
		.ino = number_of_node(server, found->node),
		.attr = attributes_of(server, found),
		.attr_timeout = FOR_EVER,
		.entry_timeout = FOR_EVER,
	};
}

static void reply_result(fuse_req_t request, int r)
{
	fuse_reply_err(request, -r);
}

/* Hands the reference over to the kernel. With @file it answers a create request. */
static void reply_found(fuse_req_t request, int r, const struct found *found,
			const struct fuse_file_info *file)
{
	struct server *server = server_of(request);

	if (r < 0) {
		reply_result(request, r);
		return;
	}

	struct fuse_entry_param entry = entry_of(server, found);
	if ((file ? fuse_reply_create(request, &entry, file) : fuse_reply_entry(request, &entry)) <
	    0)
		node_put(server->tree, found->node, 1);
}

static bool is_replayed(fuse_req_t request)
{
	return server_of(request)->caller == CALLER_REPLAY;
}

/* NULL unless the request is a command's own, from which there is something to learn. */
static struct prefetch *prefetch_of(fuse_req_t request)
{
	const struct server *server = server_of(request);

	return server->caller == CALLER_COMMAND ? server->prefetch : NULL;
}

static enum reader reader_of(fuse_req_t request)
{
	return server_of(request)->caller == CALLER_PREFETCH ? READER_PREFETCH : READER_COMMAND;
}

/* The name expires at once, so that the kernel asks again for any other client. */
static void reply_stand_in(fuse_req_t request, int r, const struct found *found)
{
	if (r < 0) {
		reply_result(request, r);
		return;
	}

	struct tree *tree = tree_of(request);
	struct fuse_entry_param entry = entry_of(server_of(request), found);
	entry.entry_timeout = 0;
	entry.attr_timeout = S_ISDIR(found->status.st_mode) ? FOR_EVER : 0;
	if (fuse_reply_entry(request, &entry) < 0)
		node_put(tree, found->node, 1);
}

/* Answers a removal or a rename, if it is only replayed. */
static bool reply_if_replayed(fuse_req_t request, enum notice_event event)
{
	if (!is_replayed(request))
		return false;
	reply_result(request, replay_pretend(server_of(request)->replay, event, NULL));
	return true;
}

static void on_init(void *data, struct fuse_conn_info *connection)
{
	struct server *server = data;

	/* Left out: the write-back cache hides host edits, and the others cost requests.
	 * connection_accept() has the same list. */
	connection->want = connection->capable & (FUSE_CAP_ASYNC_READ | FUSE_CAP_PARALLEL_DIROPS |
						  FUSE_CAP_READDIRPLUS | FUSE_CAP_CACHE_SYMLINKS);
	server->initialized = true;
	connection->max_write = TRANSFER_MAX;
	if (!(connection->capable & FUSE_CAP_NO_OPEN_SUPPORT))
		server->options.open_requests = true;
	server->skips_opendir = connection->capable & FUSE_CAP_NO_OPENDIR_SUPPORT;
}

static void on_lookup(fuse_req_t request, fuse_ino_t directory, const char *name)
{
	struct found found;

	int r = is_replayed(request) ? replay_look_up(server_of(request)->replay,
						      node_of(request, directory), name, &found)
				     : 1;
	if (r <= 0) {
		reply_stand_in(request, r, &found);
		return;
	}

	prefetch_note(prefetch_of(request), ACCESS_LOOKUP, node_of(request, directory), name);
	r = node_lookup(tree_of(request), node_of(request, directory), name, &found);
	if (r == 0 && !S_ISDIR(found.status.st_mode))
		prefetch_note_file(prefetch_of(request), node_base_directory(found.node));
	if (r == -ENOENT)
		fuse_reply_entry(request, &(struct fuse_entry_param){ .entry_timeout = FOR_EVER });
	else
		reply_found(request, r, &found, NULL);
}

static void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t references)
{
	node_put(tree_of(request), node_of(request, number), references);
	fuse_reply_none(request);
}

static void on_forget_multi(fuse_req_t request, size_t count, struct fuse_forget_data *items)
{
	for (size_t i = 0; i < count; i++)
		node_put(tree_of(request), node_of(request, items[i].ino), items[i].nlookup);
	fuse_reply_none(request);
}

static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
	struct found found = { .node = node_of(request, number) };

	(void)file;
	int r = node_stat(tree_of(request), found.node, &found.status);
	if (r < 0) {
		reply_result(request, r);
		return;
	}

	struct stat status = attributes_of(server_of(request), &found);
	fuse_reply_attr(request, &status, FOR_EVER);
}

/*
 * The server's duty after connection_accept(): new bytes or a new owner clear the setuid and setgid
 * bits. Before a write to such a file the kernel sends a request that sets nothing.
 */
static unsigned clear_setid(fuse_req_t request, fuse_ino_t number, unsigned which, struct stat *to)
{
	struct stat status;

	if ((which & SET_MODE) || (which && !(which & (SET_SIZE | SET_UID | SET_GID))) ||
	    node_stat(tree_of(request), node_of(request, number), &status) < 0 ||
	    S_ISDIR(status.st_mode))
		return 0;

	to->st_mode =
		status.st_mode & ~(mode_t)(S_ISUID | (status.st_mode & S_IXGRP ? S_ISGID : 0));
	return to->st_mode != status.st_mode ? SET_MODE : 0;
}

static void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat *to, int valid,
		       struct fuse_file_info *file)
{
	static const struct {
		int bit;
		enum node_attribute attribute;
	} bits[] = {
		{ FUSE_SET_ATTR_MODE, SET_MODE },   { FUSE_SET_ATTR_UID, SET_UID },
		{ FUSE_SET_ATTR_GID, SET_GID },	    { FUSE_SET_ATTR_SIZE, SET_SIZE },
		{ FUSE_SET_ATTR_ATIME, SET_ATIME }, { FUSE_SET_ATTR_MTIME, SET_MTIME },
	};
	unsigned which = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
		if (valid & bits[i].bit)
			which |= bits[i].attribute;
	if (valid & FUSE_SET_ATTR_ATIME_NOW)
		to->st_atim.tv_nsec = UTIME_NOW;
	if (valid & FUSE_SET_ATTR_MTIME_NOW)
		to->st_mtim.tv_nsec = UTIME_NOW;

	which |= clear_setid(request, number, which, to);

	int r = is_replayed(request) ? 0
				     : node_set_attributes(tree_of(request),
							   node_of(request, number), which, to);
	if (r < 0)
		reply_result(request, r);
	else
		on_getattr(request, number, file);
}

static void on_readlink(fuse_req_t request, fuse_ino_t number)
{
	_cleanup_free_ char *target = NULL;

	prefetch_note(prefetch_of(request), ACCESS_READ, node_of(request, number), NULL);

	int r = node_read_link(tree_of(request), node_of(request, number), reader_of(request),
			       &target);
	if (r < 0)
		reply_result(request, r);
	else
		fuse_reply_readlink(request, target);
}

static void make(fuse_req_t request, fuse_ino_t directory, const char *name, mode_t mode,
		 const char *target, const struct fuse_file_info *file)
{
	const struct fuse_ctx *caller = fuse_req_ctx(request);
	struct found found;

	if (is_replayed(request)) {
		reply_stand_in(request,
			       replay_pretend(server_of(request)->replay, NOTICE_CREATED, &found),
			       &found);
		return;
	}

	int r = node_create(tree_of(request), node_of(request, directory), name,
			    &(struct new_file){ mode, caller->uid, caller->gid, target }, &found);
	/* The host has just made it. -ESTALE makes the kernel look again, and open that file. */
	if (r == -EEXIST && S_ISREG(mode))
		r = -ESTALE;
	reply_found(request, r, &found, file);
}

static void on_mknod(fuse_req_t request, fuse_ino_t directory, const char *name, mode_t mode,
		     dev_t device)
{
	(void)device;
	make(request, directory, name, mode, NULL, NULL);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t directory, const char *name, mode_t mode)
{
	make(request, directory, name, S_IFDIR | (mode & 07777), NULL, NULL);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t directory,
		       const char *name)
{
	make(request, directory, name, S_IFLNK | 0777, target, NULL);
}

static void make_nameless(fuse_req_t request, fuse_ino_t directory, mode_t mode,
			  const struct fuse_file_info *file)
{
	const struct fuse_ctx *caller = fuse_req_ctx(request);
	struct found found;

	int r = node_create_nameless(tree_of(request), node_of(request, directory),
				     &(struct new_file){ mode, caller->uid, caller->gid, NULL },
				     &found);
	reply_found(request, r, &found, file);
}

/* Without open requests, -ENOSYS makes the kernel use mknod, which needs no release. */
static void on_create(fuse_req_t request, fuse_ino_t directory, const char *name, mode_t mode,
		      struct fuse_file_info *file)
{
	file->keep_cache = true;
	if (streq(name, "/"))
		make_nameless(request, directory, S_IFREG | (mode & 07777), file);
	else if (server_of(request)->options.open_requests)
		make(request, directory, name, S_IFREG | (mode & 07777), NULL, file);
	else
		reply_result(request, -ENOSYS);
}

static void on_link(fuse_req_t request, fuse_ino_t number, fuse_ino_t directory, const char *name)
{
	struct found found;

	int r = node_link(tree_of(request), node_of(request, number), node_of(request, directory),
			  name, &found);
	reply_found(request, r, &found, NULL);
}

static void on_unlink(fuse_req_t request, fuse_ino_t directory, const char *name)
{
	if (!reply_if_replayed(request, NOTICE_REMOVED))
		reply_result(request, node_remove(tree_of(request), node_of(request, directory),
						  name, false));
}

static void on_rmdir(fuse_req_t request, fuse_ino_t directory, const char *name)
{
	if (!reply_if_replayed(request, NOTICE_REMOVED))
		reply_result(request, node_remove(tree_of(request), node_of(request, directory),
						  name, true));
}

static void on_rename(fuse_req_t request, fuse_ino_t directory, const char *name,
		      fuse_ino_t to_directory, const char *to_name, unsigned flags)
{
	enum rename_mode mode = flags == RENAME_NOREPLACE  ? RENAME_MODE_KEEP
				: flags == RENAME_EXCHANGE ? RENAME_MODE_SWAP
							   : RENAME_MODE_REPLACE;

	if (flags && mode == RENAME_MODE_REPLACE)
		reply_result(request, -EINVAL);
	else if (!reply_if_replayed(request, NOTICE_RENAMED))
		reply_result(request,
			     node_rename(tree_of(request), node_of(request, directory), name,
					 node_of(request, to_directory), to_name, mode));
}

static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
	int r = 0;

	if (!server_of(request)->options.open_requests)
		r = -ENOSYS;
	else if ((file->flags & O_ACCMODE) != O_RDONLY && !is_replayed(request))
		r = node_check_writable(tree_of(request), node_of(request, number), "write");

	file->keep_cache = true;
	if (r < 0)
		reply_result(request, r);
	else
		fuse_reply_open(request, file);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
		    struct fuse_file_info *file)
{
	char *reply = server_of(request)->reply;
	const struct blob *blob;

	(void)file;
	if (offset == 0)
		prefetch_note(prefetch_of(request), ACCESS_READ, node_of(request, number), NULL);

	ssize_t n = size > TRANSFER_MAX ? -EINVAL
					: node_read(tree_of(request), node_of(request, number),
						    reader_of(request), &blob);
	if (n == 0)
		n = blob_read(blob, reply, size, (uint64_t)offset);
	if (n < 0) {
		reply_result(request, (int)n);
		return;
	}

	node_note_served(tree_of(request), node_of(request, number), (size_t)n);
	fuse_reply_buf(request, reply, (size_t)n);
}

static void on_write(fuse_req_t request, fuse_ino_t number, const char *data, size_t size,
		     off_t offset, struct fuse_file_info *file)
{
	server_of(request)->write_backs += file->writepage;

	int r = node_write(tree_of(request), node_of(request, number), data, size,
			   (uint64_t)offset);
	if (r < 0)
		reply_result(request, r);
	else
		fuse_reply_write(request, size);
}

static void on_fallocate(fuse_req_t request, fuse_ino_t number, int mode, off_t offset, off_t size,
			 struct fuse_file_info *file)
{
	unsigned flags = (mode & WIRE_KEEP_SIZE ? 0 : ALLOCATE_EXTEND) |
			 (mode & WIRE_PUNCH_HOLE ? 0 : ALLOCATE_RESERVE) |
			 (mode & (WIRE_PUNCH_HOLE | WIRE_ZERO_RANGE) ? ALLOCATE_CLEAR : 0);

	(void)file;
	if (mode & ~(WIRE_KEEP_SIZE | WIRE_PUNCH_HOLE | WIRE_ZERO_RANGE))
		reply_result(request, -EOPNOTSUPP);
	else
		reply_result(request, node_allocate(tree_of(request), node_of(request, number),
						    flags, (uint64_t)offset, (uint64_t)size));
}

static void on_fsync(fuse_req_t request, fuse_ino_t number, int data_only,
		     struct fuse_file_info *file)
{
	(void)data_only, (void)file;
	reply_result(request, node_sync(tree_of(request), node_of(request, number)));
}

static void on_opendir(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
	(void)number;
	file->keep_cache = file->cache_readdir = true;
	if (server_of(request)->skips_opendir)
		reply_result(request, -ENOSYS);
	else
		fuse_reply_open(request, file);
}

/* A reply to a listing, as it fills. */
struct page {
	fuse_req_t request;
	size_t size;
	size_t used;
	bool with_nodes;
};

static bool add_to_page(void *data, const char *name, uint64_t cookie, const struct found *found)
{
	struct page *page = data;
	const struct server *server = server_of(page->request);
	struct fuse_entry_param entry = { .attr = found->status };
	char *at = server->reply + page->used;
	size_t room = page->size - page->used;

	if (found->node)
		entry = entry_of(server, found);

	size_t size = page->with_nodes ? fuse_add_direntry_plus(page->request, at, room, name,
								&entry, (off_t)cookie)
				       : fuse_add_direntry(page->request, at, room, name,
							   &entry.attr, (off_t)cookie);
	if (size > room)
		return false;

	page->used += size;
	if (page->with_nodes && found->node)
		node_hold(found->node);
	return true;
}

static void list(fuse_req_t request, fuse_ino_t number, size_t size, off_t cookie, bool with_nodes)
{
	struct page page = { request, size < TRANSFER_MAX ? size : TRANSFER_MAX, 0, with_nodes };

	if (cookie == 0)
		prefetch_note(prefetch_of(request), ACCESS_LIST, node_of(request, number), NULL);

	/* Entries already added hold references, so send them. An error recurs next time. */
	int r = node_list(tree_of(request), node_of(request, number), (uint64_t)cookie, add_to_page,
			  &page);
	if (r < 0 && page.used == 0)
		reply_result(request, r);
	else
		fuse_reply_buf(request, server_of(request)->reply, page.used);
}

static void on_readdir(fuse_req_t request, fuse_ino_t number, size_t size, off_t cookie,
		       struct fuse_file_info *file)
{
	(void)file;
	list(request, number, size, cookie, false);
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t number, size_t size, off_t cookie,
			   struct fuse_file_info *file)
{
	(void)file;
	list(request, number, size, cookie, true);
}

static void on_statfs(fuse_req_t request, fuse_ino_t number)
{
	struct statvfs status;

	(void)number;
	int r = tree_statfs(tree_of(request), &status);
	if (r < 0)
		reply_result(request, r);
	else
		fuse_reply_statfs(request, &status);
}

const struct fuse_lowlevel_ops server_operations = {
	.init = on_init,
	.lookup = on_lookup,
	.forget = on_forget,
	.forget_multi = on_forget_multi,
	.getattr = on_getattr,
	.setattr = on_setattr,
	.readlink = on_readlink,
	.mknod = on_mknod,
	.mkdir = on_mkdir,
	.symlink = on_symlink,
	.create = on_create,
	.link = on_link,
	.unlink = on_unlink,
	.rmdir = on_rmdir,
	.rename = on_rename,
	.open = on_open,
	.read = on_read,
	.write = on_write,
	.fallocate = on_fallocate,
	.fsync = on_fsync,
	.fsyncdir = on_fsync,
	.opendir = on_opendir,
	.readdir = on_readdir,
	.readdirplus = on_readdirplus,
	.statfs = on_statfs,
	.getxattr = on_getxattr,
	.setxattr = on_setxattr,
	.listxattr = on_listxattr,
	.removexattr = on_removexattr,
};
