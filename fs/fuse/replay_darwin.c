/* Nothing is replayed on macOS, where watchers do not use inotify. */
#include "fs/fuse/internal.h"

struct replay *replay_new(struct server *server)
{
	(void)server;
	return NULL;
}

void replay_add(struct replay *replay, struct notices *notices)
{
	(void)replay, (void)notices;
}

void replay_collect(struct replay *replay)
{
	(void)replay;
}

void replay_wait(struct replay *replay)
{
	(void)replay;
}

void replay_forget(struct replay *replay)
{
	(void)replay;
}

bool replay_is_caller(struct replay *replay, pid_t pid)
{
	(void)replay, (void)pid;
	return false;
}

int replay_look_up(struct replay *replay, struct node *directory, const char *name,
		   struct found *ret)
{
	(void)replay, (void)directory, (void)name, (void)ret;
	return 1;
}

int replay_pretend(struct replay *replay, enum notice_event event, struct found *ret)
{
	(void)replay, (void)event, (void)ret;
	return -EPERM;
}
