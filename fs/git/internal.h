/* Inside the module: the functions behind struct git_module, which describes them. */
#pragma once

#include "fs/git/module.h"

int file_write_patch(const struct file_change *change, const struct patch_target *target,
		     struct sbx_error *err);
int file_count_lines(const struct file_change *change, bool ignore_space, struct line_counts *ret,
		     struct sbx_error *err);
int file_visit_hunks(const struct file_change *change, unsigned context,
		     const struct hunk_visitor *visitor, struct sbx_error *err);
struct signature *signature_new(const struct file_version *file);
void signature_free(struct signature *signature);
int signature_similarity(const struct signature *a, const struct signature *b);
int file_merge(const struct merge_input *input, struct buffer *out, struct sbx_error *err);
int revision_open(const struct revision_source *source, struct base **ret, struct sbx_error *err);
int index_write(const struct revision_source *source, const char *path,
		const struct index_reader *reader, struct sbx_error *err);
int digest_compute(const void *data, size_t size, unsigned char *ret, size_t digest_size);

/* The last failure of libgit2 in this thread, as an errno and as text. */
int libgit2_errno(void);
const char *libgit2_reason(void);
