/* What an apply carries besides the changes, what it holds back, and the notices that say so. */
#pragma once

#include "fs/change/journal_build.h"
#include "fs/change/safety.h"

/* Why a path is named. */
enum delivery_note {
	NOTE_RUNS_UNASKED,
	NOTE_DIRECTORY,
	NOTE_MODE,
	NOTE_SPECIAL_FILE,
	NOTE_HARD_LINK,
	NOTE_REPOSITORY,
	NOTE_COUNT,
};

struct delivery {
	struct journal_builder *builder;
	const struct change_selection *selection;
	const struct safety_check *check;
	struct strv notes[NOTE_COUNT]; /* start zeroed */
};

void delivery_clear(struct delivery *delivery);

/*
 * Comes before journal_build(). With builder->as_run, adds the files with a new mode to @changes,
 * takes out what must stay behind, and fills builder->directories.
 */
int delivery_select(struct delivery *delivery, struct changes *changes, struct sbx_error *err);

/* Comes after it. -EPERM if the journal moves a repository's files away from their .git. */
int delivery_check(struct delivery *delivery, const struct changes *changes, struct sbx_error *err);

/* Names the ignored output that is applied as a run's, and whatever is not carried. */
void delivery_report(const struct delivery *delivery, const struct changes *changes, bool dry_run);
