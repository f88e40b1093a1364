/* The part of a command's seccomp filter that depends on its ids, and so is made at each start. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/*
 * Gives a program, whose steps the caller frees, that answers a chown to ids that are not ours and
 * leaves every other call to @rest. With @nested, root's answers are given to any user.
 */
int owner_rules_prepend(const struct sock_fprog *rest, bool nested, struct sock_fprog *ret);
