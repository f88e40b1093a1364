/* Finding one control key among what a terminal sends, however the program has it encoded. */
#pragma once

#include "common/escape.h"

/* Starts zeroed, but for @control. */
struct detach_key {
	char control; /* the key's usual byte, or 0 for no key */
	bool in_paste;
	struct escape_scanner scanner;
};

/* Returns whether the key was pressed. *@size is then how many bytes came before it. */
bool detach_key_find(struct detach_key *key, const char *data, size_t *size);
