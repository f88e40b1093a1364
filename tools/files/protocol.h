/*
 * sbx-files acts on files for the server, as a command inside the sandbox. So a path means what it
 * means to any command, and nothing is reached that a command could not reach. `~` is the home.
 *
 *   read PATH                     writes the file's bytes
 *   write [KEY VALUE]...          reads pieces; gives each file that metadata, and describes it
 *   stat PATH, mkdir PATH         describe the entry
 *   move FROM TO                  the same
 *   list PATH DEPTH               describes each entry below PATH
 *   remove PATH
 *   watch PATH RECURSIVE ENTRIES  writes a newline once it watches, and then each event
 *
 * Each description or event is a line of JSON, as E2B has it. A failure is a line on stderr, and
 * its errno as the exit code.
 */
#pragma once

#include <stdint.h>

#define FILES_NAME "sbx-files"
#define FILES_YES "yes"
#define FILES_NO "no"

/* A file's metadata is in its extended attributes with this prefix, as on E2B. */
#define METADATA_PREFIX "user.e2b."

enum {
	FILES_MAX_ERRNO = 124, /* higher codes say that the program did not start */
	FILES_MAX_LINE_BYTES = 512 << 10,
};

/* A file is its path, any number of pieces of data, and an end. Without that it is not written. */
enum files_piece_type {
	FILES_PATH,
	FILES_DATA,
	FILES_END,
};

/* Followed by @size bytes. */
struct files_piece {
	uint32_t type;
	uint32_t size;
};
