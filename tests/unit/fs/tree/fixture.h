/* A tree over a scratch base, and short ways to change it and to check it. */
#pragma once

#include "tests/unit/testing.h"

#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "fs/tree/node.h"

/* Runs @setup in a new base, and opens a tree over it. */
static inline struct tree *open_tree(struct scratch *scratch, const char *setup)
{
	struct tree_options options = { .upper_path = scratch_path(scratch, "upper"),
					.writable = true };
	struct tree *tree = NULL;
	struct rules *rules = NULL;
	struct base *base = NULL;
	struct stat status;

	/* The pauses let a coarse clock move on. */
	scratch_shell(scratch, "mkdir -p base; cd base; %s; touch ../born; sleep .02", setup);
	assert_int_equal(fstatat(scratch->fd, "born", &status, 0), 0);
	options.born = status.st_mtim;

	assert_int_equal(base_open_directory(scratch_path(scratch, "base"), &base, NULL), 0);
	assert_int_equal(rules_new(GIT_ACCESS_READ, &rules), 0);
	assert_int_equal(tree_open(base, rules, &options, &tree, NULL), 0);
	return tree;
}

static inline void on_host(struct scratch *scratch, struct tree *tree, const char *script)
{
	scratch_shell(scratch, "sleep .02; cd base; %s", script);
	tree_end_operation(tree);
}

/* The reference is never put, as if the kernel held it. */
static inline struct node *at(struct tree *tree, const char *path)
{
	_cleanup_strv_ struct strv names = { 0 };
	struct found found = { .node = tree_root(tree) };

	assert_int_equal(strv_split(&names, path, '/'), 0);
	STRV_FOREACH(name, &names)
		if (!streq(name, "."))
			assert_int_equal(node_lookup(tree, found.node, name, &found), 0);
	return found.node;
}

static inline struct node *parent_of(struct tree *tree, const char *path)
{
	_cleanup_free_ char *parent = path_dirname(path);

	return at(tree, parent);
}

static inline void move(struct tree *tree, const char *from, const char *to)
{
	assert_int_equal(node_rename(tree, parent_of(tree, from), path_basename(from),
				     parent_of(tree, to), path_basename(to), RENAME_MODE_REPLACE),
			 0);
}

static inline void remove_path(struct tree *tree, const char *path, bool is_directory)
{
	assert_int_equal(
		node_remove(tree, parent_of(tree, path), path_basename(path), is_directory), 0);
}

static inline void append(struct tree *tree, const char *path, const char *text)
{
	struct stat status;

	assert_int_equal(node_stat(tree, at(tree, path), &status), 0);
	assert_int_equal(
		node_write(tree, at(tree, path), text, strlen(text), (uint64_t)status.st_size), 0);
}

static inline void rewrite(struct tree *tree, const char *path, const char *text)
{
	assert_int_equal(node_set_attributes(tree, at(tree, path), SET_SIZE, &(struct stat){ 0 }),
			 0);
	append(tree, path, text);
}

static inline void create(struct tree *tree, const char *path, const char *text)
{
	struct new_file file = { .mode = text ? S_IFREG | 0644 : S_IFDIR | 0755 };
	struct found found;

	assert_int_equal(
		node_create(tree, parent_of(tree, path), path_basename(path), &file, &found), 0);
	if (text)
		append(tree, path, text);
}

static inline void describe(struct tree *tree, const struct version *version, struct buffer *out)
{
	_cleanup_blob_ struct blob blob = BLOB_INIT;

	if (!version->mode || S_ISDIR(version->mode))
		buffer_append_string(out, version->mode ? "/" : "-");
	else if (tree_open_version(tree, version, &blob) == -ESTALE)
		buffer_append_string(out, "?");
	else if (blob.size > 100)
		buffer_printf(out, "%zu", (size_t)blob.size);
	else
		assert_int_equal(blob_read_all(&blob, 100, out), 0);
}

/* Each as "path:original>present", where "-" is absent, "/" a directory and "?" lost. */
static inline void assert_candidates(struct tree *tree, const char *expected)
{
	_cleanup_(candidates_clear) struct candidates candidates = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	assert_int_equal(tree_candidates(tree, &candidates, NULL), 0);
	buffer_append_string(&text, "");
	for (size_t i = 0; i < candidates.count; i++) {
		const struct candidate *candidate = &candidates.items[i];

		buffer_printf(&text, "%s%s:", i ? " " : "", candidate->path);
		describe(tree, &candidate->original, &text);
		assert_int_equal(candidate->original_lost, text.data[text.size - 1] == '?');
		buffer_append_string(&text, candidate->original_unread ? "(unread)>" : ">");
		describe(tree, &candidate->present, &text);
	}
	assert_string_equal(text.data, expected);
}
