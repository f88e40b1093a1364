#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include "launcher/supervisor/limits.h"

struct limiter {
	const struct order *order;
};

int limiter_new(const struct order *order, struct limiter **ret, struct sbx_error *err)
{
	const struct limits *limits = &order->spec.policy->limits;

	if (limits->memory_bytes || limits->pids || limits->cpu_ms || limits->disk_bytes)
		return error_set(err, -ENOTSUP, "this build cannot hold limits");
	*ret = calloc(1, sizeof(**ret));
	return *ret ? 0 : error_oom(err);
}

int limiter_attach(struct limiter *limiter, const struct runner *runner, struct init_start *start,
		   struct sbx_error *err)
{
	(void)limiter, (void)runner, (void)start, (void)err;
	return 0;
}

void limiter_answer(struct limiter *limiter, int listener)
{
	struct seccomp_notif call = { 0 };

	(void)limiter;
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){ .id = call.id, .error = -EPERM });
}

uint64_t limiter_due_ms(const struct limiter *limiter)
{
	(void)limiter;
	return UINT64_MAX;
}

bool limiter_check(struct limiter *limiter)
{
	(void)limiter;
	return false;
}

const char *limiter_finish(struct limiter *limiter, const struct init_note *end)
{
	(void)limiter, (void)end;
	return NULL;
}
