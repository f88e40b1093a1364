/*
 * What E2B knows of a sandbox and sbx does not. It is a note on the sandbox, and is read anew for
 * each request. So an idle sandbox costs the server nothing, and neither a restart nor `sbxctl
 * destroy` leaves anything out of date.
 */
#pragma once

#include <stdint.h>

#include "common/json.h"

#define RECORD_NOTE "e2b"

/* What a sandbox is said to have. */
struct machine_size {
	json_int_t memory_mib, disk_mib;
};

struct record {
	json_t *source; /* holds the next three */
	const char *token;
	const char *template;
	json_t *metadata;
	json_int_t started_ms, end_ms;
	json_int_t timeout_ms; /* that it was last given */
	struct machine_size size;
	bool paused;
	bool auto_pause;  /* at its end it is paused, not removed */
	bool auto_resume; /* a request to it ends a pause */
};

/* Fills @out, which shares @note. False if that is damaged. */
bool record_parse(json_t *note, struct record *out);
/* Replaces @out. -ENOENT if the sandbox has none. */
int record_load(struct sbx_sandbox *sandbox, struct record *out, struct sbx_error *err);
int record_save(struct sbx_sandbox *sandbox, const struct record *record, struct sbx_error *err);
void record_clear(struct record *record);
#define _cleanup_record_ _cleanup_(record_clear)

/* Opens the sandbox whose whole id is @id. -ENOENT for a name or a prefix. */
int sandbox_open_exactly(struct sbx *sbx, const char *id, struct sbx_sandbox **ret,
			 struct sbx_error *err);

/* sbx_note_set() and sbx_notes(), with parsed JSON. The first takes @note. */
int note_save(struct sbx_sandbox *sandbox, const char *name, json_t *note, struct sbx_error *err);
int notes_load(struct sbx *sbx, const char *name, json_t **ret, struct sbx_error *err);
