/*
 * What each running command of a sandbox uses, so that a limit holds for their sum. It is a file of
 * entries. An entry counts while its lock is held, so a supervisor that dies leaves nothing behind.
 */
#pragma once

#include <stdint.h>

struct ledger_entry {
	uint64_t memory_bytes;
	uint64_t tasks;
};

struct ledger {
	int fd;
	unsigned slot;
};

struct ledger_others {
	struct ledger_entry sum;
	uint64_t largest_memory;
};

int ledger_open(int sandbox_dir_fd, struct ledger *out);
/* Reads what the others use, and locks the file until ledger_end(). */
struct ledger_others ledger_begin(const struct ledger *ledger);
/* Writes @own, and unlocks the file. */
void ledger_end(const struct ledger *ledger, struct ledger_entry own);
