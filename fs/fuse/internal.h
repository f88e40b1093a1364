/*
 * What the files of fs/fuse share. A worker thread answers requests with the tree locked, and
 * another thread passes host edits on to the kernel.
 */
#pragma once

#include <fuse_lowlevel.h>
#include <pthread.h>

#include "fs/fuse/prefetch.h"
#include "fs/fuse/replay.h"
#include "fs/fuse/server.h"
#include "fs/tree/node.h"

enum {
	/* The most that one request reads or writes. */
	TRANSFER_MAX = 1 << 20,
	OPCODE_COUNT = 64,
	WORKER_MAX = 8,
};

struct known_program {
	pid_t pid;
	uint64_t until_ms;
	char name[32]; /* empty if it could not be found */
};

struct steps {
	pthread_cond_t opened;
	bool is_open; /* something has written since the last automatic checkpoint */
	bool has_thread;
	uint64_t last_write_ms;
	struct known_program programs[64];
};

/* Who has made a request. */
enum caller {
	CALLER_COMMAND,
	CALLER_PREFETCH,
	CALLER_REPLAY,
};

struct server {
	struct tree *tree;
	struct server_options options;
	bool checks_modes; /* the kernel checks mode bits */
	bool on_host;
	bool skips_opendir;
	uid_t uid;
	gid_t gid;
	struct fuse_session *session;
	char *mount_point;
	int root_fd;  /* of the mount, for lookups only */
	int ended[2]; /* a pipe, written once */
	int wake[2];  /* a pipe that wakes the invalidating thread */
	int watch_fd; /* the tree's */

	/* For the next two fields. Taken before @lock, and never by a worker. */
	pthread_mutex_t send_lock;
	struct invalidations sending;
	int send_error; /* the first failure, after which no sync can succeed */

	/* For the tree, and the fields below. */
	pthread_mutex_t lock;
	unsigned workers;
	unsigned paused;  /* workers that are at slow work, and not reading requests */
	bool initialized; /* before that the kernel has cached nothing, and cannot be told */
	bool stopped;
	bool wake_sent;
	enum caller caller;	   /* of the request that has just begun */
	bool editing;		   /* server_edit() has the lock, and must not lose it */
	uint64_t write_backs;	   /* writes that came from mappings */
	struct prefetch *prefetch; /* NULL on a host mount, which it would keep busy */
	struct replay *replay;	   /* may be NULL */
	char *reply;		   /* TRANSFER_MAX bytes */
	uint64_t counts[OPCODE_COUNT];
	struct steps steps;
	struct {
		pthread_cond_t news; /* someone has begun to wait, or a catch-up has ended */
		bool running;	     /* its thread */
		uint64_t awaited;    /* the latest tree_backlog_mark() that someone waits for */
		uint64_t turn_end;
	} catch_up;
};

/* operations.c */

extern const struct fuse_lowlevel_ops server_operations;
struct tree *tree_of(fuse_req_t request);
struct node *node_of(fuse_req_t request, fuse_ino_t number);
fuse_ino_t number_of_node(const struct server *server, const struct node *node);

/* xattrs.c */

void on_getxattr(fuse_req_t request, fuse_ino_t number, const char *name, size_t size);
void on_listxattr(fuse_req_t request, fuse_ino_t number, size_t size);
void on_setxattr(fuse_req_t request, fuse_ino_t number, const char *name, const char *value,
		 size_t size, int wire_flags);
void on_removexattr(fuse_req_t request, fuse_ino_t number, const char *name);

/* worker.c */

/* With @lock held. */
int worker_start(struct server *server);
bool worker_pause(void *server);
bool worker_resume(void *server);
/* A buffer for one request or reply, which uses memory only once written. NULL on failure. */
char *transfer_new(void);
void transfer_free(char *transfer);

/* catch_up.c */

/* With @lock held. Starts the thread if there is work for it. */
void catch_up_if_behind(struct server *server);

/* steps.c */

/* With @lock held, before a request from the thread @pid that may change the tree. */
void steps_note_write(struct server *server, pid_t pid, bool writes_bytes);

/* invalidate.c */

int invalidator_start(struct server *server);
/* With @lock held. Has its thread do what is pending. */
void invalidator_wake(struct server *server);
/* As server_sync(), but only for what is queued or reported. */
int invalidator_flush(struct server *server);

/* server.c */

/* With a small stack, and every signal blocked. Without @ret it is detached. */
int thread_start(pthread_t *ret, void *(*run)(void *), void *data);

/* system_SYSTEM.c */

/* Gives the calling thread its own descriptor table, with only @kept_fd (-1 for none). */
int thread_unshare_fds(int kept_fd);
/* Mounts a new connection with mount(2), and returns its descriptor. */
int mount_connection(const char *mount_point, bool checks_modes, struct sbx_error *err);
/* Fills the zeroed @out with the name of the program that has the thread @pid, if it can. */
void program_name(pid_t pid, char *out, size_t size);
/* Opens the root of a new mount, whose requests a worker must be answering. */
int mount_open_root(const char *mount_point);
/* Has the kernel send what shared mappings hold. It may not wait for the answers. */
int mount_start_write_back(int root_fd);
/* Makes one request that no cache can answer. */
int mount_ping(int root_fd);
/* This system's errno for @r, the result of node_get_xattr() or node_set_xattr(). */
int xattr_errno(int r);
/* May answer the first @request on @fd ahead of libfuse, whose answer the kernel then ignores. */
void connection_accept(int fd, const char *request, size_t size);
/* What libfuse needs beyond the common options for a mount that the host sees. */
extern const char host_mount_options[];
