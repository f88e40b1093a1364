/*
 * A command cannot give a file away: root has no CAP_CHOWN, and a user's namespace maps one id.
 * The kernel's refusal would stop tar and `cp -a` under root, and its EINVAL would stop fakeroot.
 * So such a chown changes nothing, and gets the answer that it would get outside:
 *
 *   another user   success for root, and EPERM for a user
 *   another group  success, since inside a user's other groups cannot be told from a stranger's
 *
 * A chown to our own ids goes to the kernel. libseccomp compiles filters only at build time, when
 * the ids are not known, so these few steps are written out.
 */
#include "launcher/host/confine/owner_rules.h"

#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/buffer.h"
#include "common/error.h"
#include "launcher/host/confine/filter.h"

#define UNCHANGED_ID UINT32_MAX

enum {
	/* What getgroups() gives for a group that the namespace does not map. */
	UNMAPPED_ID = 65534,
	/* A jump passes over at most 255 steps. */
	MAX_GROUPS = 200,
};

static const struct owner_call {
	uint32_t number;
	unsigned user_argument; /* the group is the next one */
} owner_calls[] = {
	{ SYS_fchownat, 2 },
#if defined(SYS_chown32)
	{ SYS_fchown32, 1 },
	{ SYS_chown32, 1 },
	{ SYS_lchown32, 1 },
#elif defined(SYS_chown)
	{ SYS_fchown, 1 },
	{ SYS_chown, 1 },
	{ SYS_lchown, 1 },
#else
	{ SYS_fchown, 1 },
#endif
};

/* The ids that a call may name. */
struct id_set {
	uint32_t items[MAX_GROUPS + 2];
	uint8_t count;
};

static void add_step(struct buffer *steps, struct sock_filter step)
{
	buffer_append(steps, &step, sizeof(step));
}

static void add_load(struct buffer *steps, size_t offset)
{
	add_step(steps, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset));
}

static void add_skip_if(struct buffer *steps, uint32_t value, uint8_t count)
{
	add_step(steps, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0));
}

/* Adds @body, to be run only if the word at @offset is @value. */
static void add_conditional(struct buffer *steps, size_t offset, uint32_t value,
			    const struct buffer *body)
{
	uint32_t count = (uint32_t)(body->size / sizeof(struct sock_filter));

	add_load(steps, offset);
	add_skip_if(steps, value, 1);
	add_step(steps, (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, count));
	buffer_append(steps, body->data, body->size);
	steps->failed |= body->failed;
}

/* Ends the call with @error, which may be 0, unless its @argument is in @own. */
static void add_answer(struct buffer *steps, unsigned argument, const struct id_set *own,
		       uint32_t error)
{
	size_t low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uint32_t) : 0;

	add_load(steps,
		 offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t) + low_half);
	for (uint8_t i = 0; i < own->count; i++)
		add_skip_if(steps, own->items[i], (uint8_t)(own->count - i));
	add_step(steps, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error));
}

static struct id_set own_groups(void)
{
	struct id_set groups = { { UNCHANGED_ID, getegid() }, 2 };
	gid_t further[MAX_GROUPS];

	for (int i = getgroups(MAX_GROUPS, further); i-- > 0;)
		if (further[i] != UNMAPPED_ID)
			groups.items[groups.count++] = further[i];
	return groups;
}

int owner_rules_prepend(const struct sock_fprog *rest, bool nested, struct sock_fprog *ret)
{
	const struct id_set users = { { UNCHANGED_ID, geteuid() }, 2 }, groups = own_groups();
	/* In a namespace of its own, any user can be root. */
	uint32_t for_another_user = nested || users.items[1] == 0 ? 0 : EPERM;
	_cleanup_buffer_ struct buffer steps = { 0 }, calls = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(owner_calls); i++) {
		_cleanup_buffer_ struct buffer answers = { 0 };

		add_answer(&answers, owner_calls[i].user_argument, &users, for_another_user);
		add_answer(&answers, owner_calls[i].user_argument + 1, &groups, 0);
		add_conditional(&calls, offsetof(struct seccomp_data, nr), owner_calls[i].number,
				&answers);
	}

	/* That list starts with the native entry point. */
	add_conditional(&steps, offsetof(struct seccomp_data, arch),
			filter_notified_syscalls[0].arch, &calls);
	if (buffer_append(&steps, rest->filter, rest->len * sizeof(*rest->filter)) < 0)
		return -ENOMEM;

	ret->len = (unsigned short)(steps.size / sizeof(*ret->filter));
	ret->filter = (struct sock_filter *)buffer_take(&steps);
	return 0;
}
