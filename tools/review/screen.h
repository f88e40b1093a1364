/*
 * All that the review screen knows. A turn of its loop draws it (draw.c), and then either acts on a
 * key (keys.c) or, when none comes, catches up with the sandbox (follow.c).
 */
#pragma once

#include "common/json.h"
#include "tools/review/browser.h"

enum tab {
	TAB_CHANGES,
	TAB_HISTORY,
	TAB_REFUSED,
	TAB_COUNT,
};

/* The table is that of the steps, or of what was refused. */
enum pane {
	PANE_TABLE,
	PANE_FILES,
	PANE_PAGE,
};

struct table {
	json_t *rows; /* of the library's report */
	struct scroll scroll;
};

/* Something that the reader did, and can take back. */
struct act {
	enum {
		ACT_APPLY,
		ACT_DROP,
		ACT_ROLLBACK
	} kind;
	size_t count;	       /* of its files */
	int64_t before, after; /* checkpoints around a drop or a rollback */
	struct strv pathspecs; /* of what that wrote */
};

struct screen {
	struct sbx *sbx;
	struct sbx_sandbox *sandbox;
	unsigned flags; /* SBX_CHANGE_IGNORED or 0 */

	struct browser changes;
	struct table steps; /* newest first */
	struct browser step;
	int64_t step_number;	/* the checkpoint at which @step ends, or SBX_NO_CHECKPOINT */
	struct table refused;	/* hosts first */
	struct strv host_rules; /* of the policy; read only once a host has been refused */

	enum tab tab;
	enum pane pane;
	bool wide; /* the page has the whole width */
	struct buffer search;

	struct strv notices; /* the library's, since they were last cleared */
	char *trouble;	     /* why the changes may be out of date or incomplete */
	char *message;	     /* until the next key */
	uint64_t next_look_ms;

	struct act *acts;
	size_t act_count;
	bool done;
};

#define _unused_ __attribute__((unused))

/* What a key does. @how tells the keys apart that share a function. A failure is shown. */
typedef int key_fn(struct screen *screen, int how, struct sbx_error *err);

_printf_(2, 3) void screen_say(struct screen *screen, const char *format, ...);
void screen_clear(struct screen *screen);

/* Those of the present tab, or NULL. */
struct browser *screen_browser(struct screen *screen);
struct table *screen_table(struct screen *screen);

/* NULL in an empty table. */
static inline const json_t *table_cursor(const struct table *table)
{
	return json_array_get(table->rows, table->scroll.cursor);
}

/* These are about a row of the table of refusals. */

bool refusal_is_of_host(const json_t *refusal);
/* Whether it was for want of a rule that the policy has by now. */
bool screen_has_allowed(const struct screen *screen, const json_t *refusal);
/* Whether it was for want of a rule that the policy still lacks. */
bool screen_can_allow(const struct screen *screen, const json_t *refusal);
