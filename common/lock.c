/* Each lock is one byte of the file, locked with F_OFD_SETLK. */
#include "common/lock.h"

#include "common/error.h"
#include "common/platform.h"

static struct flock byte_range(short type, unsigned number)
{
	return (struct flock){
		.l_type = type, .l_whence = SEEK_SET, .l_start = number, .l_len = 1
	};
}

int lock_take(int fd, unsigned number, unsigned flags)
{
	struct flock range = byte_range(flags & LOCK_FLAG_SHARED ? F_RDLCK : F_WRLCK, number);

	while (fcntl(fd, flags & LOCK_FLAG_WAIT ? F_OFD_SETLKW : F_OFD_SETLK, &range) < 0)
		if (errno != EINTR)
			return errno == EAGAIN || errno == EACCES ? -EBUSY : negative_errno();
	return 0;
}

int lock_release(int fd, unsigned number)
{
	struct flock range = byte_range(F_UNLCK, number);

	return fcntl(fd, F_OFD_SETLK, &range) < 0 ? negative_errno() : 0;
}

int lock_is_held(int fd, unsigned number)
{
	struct flock range = byte_range(F_WRLCK, number);

	if (fcntl(fd, F_OFD_GETLK, &range) < 0)
		return negative_errno();
	return range.l_type != F_UNLCK;
}

int lock_take_as_process(int fd, unsigned number)
{
	struct flock range = byte_range(F_RDLCK, number);

	return fcntl(fd, F_SETLK, &range) < 0 ? negative_errno() : 0;
}

bool lock_find_owner(int fd, unsigned first, unsigned end, struct lock_owner *ret)
{
	struct flock range = byte_range(F_WRLCK, first);

	range.l_len = end - first;
	if (fcntl(fd, F_GETLK, &range) < 0 || range.l_type == F_UNLCK)
		return false;

	*ret = (struct lock_owner){ range.l_start < first ? first : (unsigned)range.l_start,
				    range.l_pid > 0 ? range.l_pid : 0 };
	return true;
}
