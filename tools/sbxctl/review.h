/* Starting the review screen. It is a program of its own, so that no other verb loads curses. */
#pragma once

#include "tools/sbxctl/invocation.h"

/* Whether a screen can be drawn on @fd, with the keys coming from stdin. */
bool review_is_possible(int fd);

/* Becomes the screen of the call's sandbox, so it returns only a failure. */
int review_execute(struct invocation *call, bool with_ignored, struct sbx_error *err);

/*
 * Shows that screen on stderr, and waits until the person has left it. Returns false if there can
 * be none there; if it said why, that is on stderr.
 */
bool review_visit(struct invocation *call, bool with_ignored);
