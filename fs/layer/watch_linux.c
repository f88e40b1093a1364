/* Reports of changes, from inotify. */
#include "fs/layer/watch.h"

#include <stdint.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "common/error.h"
#include "common/platform.h"

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
/* A write through a shared mapping is reported by nothing but the close. */
#define CONTENT_EVENTS (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE)

/* File systems that another machine or a daemon can change behind the kernel's back. */
static const uint32_t unwatchable_file_systems[] = {
	0x00006969, /* NFS */
	0x01021997, /* 9P */
	0x65735546, /* FUSE and virtiofs */
	0xff534d42, /* CIFS */
	0xfe534d42, /* SMB2 */
	0x6b414653, /* kAFS */
	0x5346414f, /* OpenAFS */
	0x7461636f, /* OCFS2 */
	0x01161970, /* GFS2 */
	0x00c36400, /* Ceph */
	0x0bd00bd0, /* Lustre */
	0x47504653, /* GPFS */
	0x19830326, /* BeeGFS */
	0xaad7aaea, /* PanFS */
	0x786f4256, /* VirtualBox shared folders */
};

int watch_open(void)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	return fd < 0 ? negative_errno() : fd;
}

static int add(int fd, int dir_fd, uint32_t events)
{
	_cleanup_free_ char *path = NULL;
	struct statfs status;

	if (fstatfs(dir_fd, &status) < 0)
		return negative_errno();
	for (size_t i = 0; i < ARRAY_SIZE(unwatchable_file_systems); i++)
		if ((uint32_t)status.f_type == unwatchable_file_systems[i])
			return -EOPNOTSUPP;

	int r = path_through_fd(dir_fd, "", &path);
	if (r < 0)
		return r;

	int watch = inotify_add_watch(fd, path, events);
	return watch < 0 ? negative_errno() : watch;
}

int watch_add(int fd, int dir_fd)
{
	return add(fd, dir_fd, NAME_EVENTS | CONTENT_EVENTS | IN_EXCL_UNLINK);
}

int watch_add_moves(int fd, int dir_fd)
{
	return add(fd, dir_fd, IN_MOVE_SELF);
}

void watch_remove(int fd, int watch)
{
	inotify_rm_watch(fd, watch);
}

static enum watch_event_kind kind_of(uint32_t mask)
{
	if (mask & IN_Q_OVERFLOW)
		return WATCH_OVERFLOW;
	if (mask & IN_IGNORED)
		return WATCH_ENDED;
	return mask & NAME_EVENTS ? WATCH_RENAMED : WATCH_CHANGED;
}

static enum watch_act act_of(uint32_t mask)
{
	static const uint32_t masks[] = {
		[WATCH_ACT_REMOVE] = IN_DELETE | IN_MOVED_FROM,
		[WATCH_ACT_CREATE] = IN_CREATE | IN_MOVED_TO,
		[WATCH_ACT_WRITE] = IN_MODIFY,
		[WATCH_ACT_SET_ATTRIBUTES] = IN_ATTRIB,
		[WATCH_ACT_CLOSE] = IN_CLOSE_WRITE,
	};

	for (size_t act = 0; act < ARRAY_SIZE(masks); act++)
		if (mask & masks[act])
			return (enum watch_act)act;
	return WATCH_ACT_OTHER;
}

int watch_drain(int fd, watch_event_fn *each, void *data)
{
	_Alignas(struct inotify_event) char events[4096];
	int waiting;

	/* Read only what is waiting now, or a host that never stops writing would keep us here. */
	if (ioctl(fd, FIONREAD, &waiting) < 0)
		return negative_errno();

	while (waiting > 0) {
		ssize_t size = read(fd, events, sizeof(events));
		if (size <= 0)
			return errno == EAGAIN ? 0 : negative_errno();
		waiting -= (int)size;

		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			each(data, &(struct watch_event){ kind_of(event->mask), event->wd,
							  event->len ? event->name : NULL,
							  act_of(event->mask), event->cookie,
							  event->mask & IN_ISDIR });
			at += sizeof(*event) + event->len;
		}
	}
	return 0;
}
