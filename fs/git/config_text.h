/* Parsing and writing the syntax of git-config(1). Nothing here looks at a disk. */
#pragma once

#include "common/buffer.h"

/* Names keep the letter case that they were written in. */
struct config_entry {
	const char *section;
	const char *subsection; /* NULL if there is none */
	const char *name;
	const char *value; /* NULL for a bare name, which means true */
};

/* The entry lasts for the call. A negative result ends the parse, and is returned. */
typedef int config_visit_fn(void *userdata, const struct config_entry *entry);

/* Visits each entry in order. -EBADMSG at the first thing that git would not accept. */
int config_parse(const char *text, size_t size, config_visit_fn *visit, void *userdata);

/*
 * Whether @entry is @key, given as "section.name" or "section.subsection.name". A "*" for the name
 * or the subsection stands for any.
 */
bool config_entry_is(const struct config_entry *entry, const char *key);

/* Starts zeroed, and lays entries out as git does. A failed allocation sets @text.failed. */
struct config_writer {
	struct buffer text;
	struct buffer header; /* the last one written */
};

int config_write(struct config_writer *writer, const struct config_entry *entry);
/* The same for an entry with no subsection. */
int config_write_value(struct config_writer *writer, const char *section, const char *name,
		       const char *value);
void config_writer_clear(struct config_writer *writer);
