/* Naming the ignored output that a list of changes left out. Each list is bounded. */
#pragma once

#include "common/json.h"

/* The first topmost paths, as a JSON array. NULL without memory. */
json_t *ignored_to_json(const struct sbx_changes *changes);

/* The same for a person: "build/, x.o and 3 more", or "" for none. NULL without memory. */
char *ignored_to_text(const struct sbx_changes *changes);
