/* Working out what an apply will do to the host directory, as a journal. Nothing is applied yet. */
#pragma once

#include "fs/change/changes.h"
#include "fs/change/conflicts.h"
#include "fs/change/host_dir.h"
#include "fs/change/journal.h"

struct journal_builder {
	struct tree *tree;
	struct host_dir *host;
	bool markers; /* lines that both sides changed get conflict markers, and stop nothing */
	bool as_run;  /* permissions are carried exactly */
	struct strv directories; /* sorted; to make, remove or give a mode for their own sake */

	struct journal *journal; /* empty, with its directory open; gets the entries */
	struct conflicts *conflicts;
	struct sbx_changes *listed; /* gets the changes, as apply reports them */
};

/* A conflict is no failure here: it is added to builder->conflicts, so that all are found. */
int journal_build(const struct journal_builder *builder, const struct changes *changes,
		  struct sbx_error *err);

/* The last step of journal_build(): adds the directories to make and to remove. */
int journal_build_directories(const struct journal_builder *builder,
			      const struct candidates *candidates, struct sbx_error *err);

/* What the host gets for a new file or directory that has @mode in the sandbox. */
struct journal_version version_for_new_path(const struct journal_builder *builder, mode_t mode,
					    copy_number copy);
