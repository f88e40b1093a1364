/*
 * What a project's sandboxes have asked of its base, in the order in which they first asked.
 *
 * A program asks for much the same each time it runs, so what followed a request before is a good
 * guess at what comes next. A trace holds only such guesses, and hostile commands write it: a wrong
 * or damaged one may cost time, and nothing else. docs/format.md has the format of its file.
 */
#pragma once

#include "common/buffer.h"

enum access {
	ACCESS_LOOKUP = 'l',
	ACCESS_LIST = 'd',
	ACCESS_READ = 'r', /* a file's bytes, or a symlink's target */
};

struct trace;

/* Takes @fd, the trace's file, open for reading and appending. NULL if memory runs out. */
struct trace *trace_new(int fd);
void trace_free(struct trace *trace);

DEFINE_CLEANUP(struct trace *, trace_free)

/*
 * Appends to @out the accesses that may follow this one and have not been handed out yet. Each is
 * its enum access as one byte, a path, and a NUL. Returns false if this one is new to the trace.
 */
bool trace_follow(struct trace *trace, enum access access, const char *path, struct buffer *out);
void trace_add(struct trace *trace, enum access access, const char *path);

/* Appends what is new to the file, and gives back all memory until the next accesses. */
void trace_save(struct trace *trace);
