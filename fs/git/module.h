/*
 * What needs libgit2: patches, merges and revisions. It lives in the module sbx-git.so, loaded on
 * demand, since loading libgit2 takes about as long as starting a sandbox. It reads no git config.
 */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/strv.h"

struct base;

/* One side of a change. Of @mode, only the type and the owner's executable bit count. */
struct file_version {
	mode_t mode;	  /* a regular file or a symlink; 0 if there is no file */
	const char *data; /* the content, or the symlink's target; may be NULL if @size is 0 */
	size_t size;
};

/* One change to one file. */
struct file_change {
	const char *path;
	const char *old_path; /* NULL unless it was renamed; then both versions are of one type */
	struct file_version before, after;
};

/* Where a patch goes, and what it shows. */
struct patch_target {
	sbx_write_fn *write;
	void *userdata;
	bool sha256; /* it is for a repository that names its objects by SHA-256 */
	unsigned context;
	bool ignore_space;
	bool readable; /* as SBX_DIFF_READABLE */
};

/* Takes each hunk's header, and then its lines. A negative errno stops the walk. */
struct hunk_visitor {
	int (*header)(void *data, const char *text, size_t size);
	int (*line)(void *data, const struct sbx_line *line);
	void *data;
};

/* A sample of a file's lines, by which files are compared without their bytes. */
struct signature;

struct line_counts {
	bool binary;	  /* then both counts are 0 */
	bool hides_space; /* changes of white space were not counted */
	size_t added;
	size_t removed;
};

/* The contents of three regular files. An absent original counts as an empty one. */
struct merge_input {
	struct file_version original;
	struct file_version host;
	struct file_version sandbox;
};

enum merge_outcome {
	MERGE_CLEAN,
	MERGE_MARKED,	  /* the result holds conflict markers; without --markers, drop it */
	MERGE_IMPOSSIBLE, /* binary, too large or too many lines: there is no result */
};

/* core.autocrlf */
enum autocrlf {
	AUTOCRLF_FALSE,
	AUTOCRLF_TRUE,
	AUTOCRLF_INPUT,
};

/* What, besides the commit itself, decides how a checkout writes its files. */
struct checkout_settings {
	enum autocrlf autocrlf;
	bool eol_crlf;		 /* core.eol */
	char *global_attributes; /* the text of core.attributesFile, or NULL */
	char *local_attributes;	 /* the text of info/attributes, or NULL */
};

enum {
	REVISION_ID_SIZE = 40, /* in hex digits: libgit2 reads SHA-1 repositories only */
};

/* The message for a pruned commit. Its argument is the commit's id. */
#define COMMIT_GONE_FORMAT                                                                         \
	"commit %s is no longer in the repository: git gc has pruned it; fetch it again, or "      \
	"save the sandbox's own files with `sbxctl diff`"

struct revision_source {
	const char *commit;		/* a full id */
	const char *directory;		/* the part of the commit to serve; "" for all of it */
	const struct strv *object_dirs; /* the repository's own, then its alternates */
	const char *lfs_dir;		/* need not exist */
	const struct checkout_settings *checkout;
};

/* How the work tree will look to the git that reads an index. */
struct index_reader {
	uid_t uid;
	gid_t gid;
	/* Whether the file at @path, counted from the repository's root, will not be there. */
	bool (*skip)(void *userdata, const char *path);
	void *userdata;
};

struct git_module {
	const char *version; /* of the sbx that it was built with */

	/*
	 * Writes one path's part of a git patch, or nothing if the versions are the same. A change
	 * of type comes out as a removal and an addition. 1 if it left out changes of white space.
	 */
	int (*write_patch)(const struct file_change *change, const struct patch_target *target,
			   struct sbx_error *err);

	int (*count_lines)(const struct file_change *change, bool ignore_space,
			   struct line_counts *ret, struct sbx_error *err);

	/* The lines point into the versions. 1, with nothing visited, if the change is binary. */
	int (*visit_hunks)(const struct file_change *change, unsigned context,
			   const struct hunk_visitor *visitor, struct sbx_error *err);

	/* NULL if memory runs out. */
	struct signature *(*signature_new)(const struct file_version *file);
	void (*signature_free)(struct signature *signature);
	/* In percent. */
	int (*similarity)(const struct signature *a, const struct signature *b);

	/* The id of a blob with these bytes, in hex. libgit2 detects SHA-1's collision attacks. */
	int (*hash)(const struct file_version *file, char ret[static REVISION_ID_SIZE + 1],
		    struct sbx_error *err);

	/* Merges by lines, appends the result to @out, and returns an enum merge_outcome. */
	int (*merge)(const struct merge_input *input, struct buffer *out, struct sbx_error *err);

	/* A commit as a base. It reads nothing but @source's directories, and keeps no pointer. */
	int (*open_revision)(const struct revision_source *source, struct base **ret,
			     struct sbx_error *err);

	/*
	 * Writes an index of the whole commit to the file @path. It has the sizes, times and inode
	 * numbers that open_revision() reports, so git need not read a file to find it clean.
	 */
	int (*write_index)(const struct revision_source *source, const char *path,
			   const struct index_reader *reader, struct sbx_error *err);

	/* SHA-1 or SHA-256, whichever has @digest_size bytes. 0 or -EIO. */
	int (*digest)(const void *data, size_t size, unsigned char *ret, size_t digest_size);
};

/* Any thread may call, any number of times. The module stays loaded. */
int git_module_load(const struct git_module **ret, struct sbx_error *err);

/* What the module exports, for git_module_load(). NULL if libgit2 cannot start. */
__attribute__((visibility("default"))) const struct git_module *sbx_git_module(void);
