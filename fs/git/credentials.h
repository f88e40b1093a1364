/* Keeping the credentials in a git config out of a sandbox. Nothing here looks at a disk. */
#pragma once

#include "common/buffer.h"

/*
 * Whether @path, counted from a git directory, names a config, a copy of one or a credential store:
 * its own, or that of a submodule or a linked work tree.
 */
bool credentials_in_git_path(const char *path);

/*
 * Appends the settings of the config @text to @out, less comments, credential.*, extra headers,
 * passwords, tokens and the user part of URLs. What does not parse is left out. 0 or -ENOMEM.
 */
int credentials_strip(const char *text, size_t size, struct buffer *out);

/* Whether @path, counted from a git directory, names a reflog. `git pull URL` records its URL. */
bool credentials_in_reflog_path(const char *path);
/* Appends the reflog @text to @out, less the user and query parts of its URLs. 0 or -ENOMEM. */
int credentials_strip_reflog(const char *text, size_t size, struct buffer *out);
