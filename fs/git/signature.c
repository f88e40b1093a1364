/* How alike two files are, by the measure with which libgit2 finds renames. */
#include <git2/sys/hashsig.h>

#include "fs/git/internal.h"
#include "fs/git/lines.h"

struct signature *signature_new(const struct file_version *file)
{
	git_hashsig *signature;

	if (git_hashsig_create(&signature, bytes_of(file), file->size,
			       GIT_HASHSIG_SMART_WHITESPACE | GIT_HASHSIG_ALLOW_SMALL_FILES) < 0)
		return NULL;
	return (struct signature *)signature;
}

void signature_free(struct signature *signature)
{
	git_hashsig_free((git_hashsig *)signature);
}

int signature_similarity(const struct signature *a, const struct signature *b)
{
	return git_hashsig_compare((const git_hashsig *)a, (const git_hashsig *)b);
}
