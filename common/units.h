/* Sizes, durations and counts, as people type and read them. Values fit an int64_t. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* 4096, 64K, 512M, 2G, 1T, in either case */
int parse_size(const char *text, uint64_t *ret_bytes, struct sbx_error *err);
/* 30 (seconds), 500ms, 30s, 5m, 2h, 7d, in either case */
int parse_duration(const char *text, uint64_t *ret_ms, struct sbx_error *err);
int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct sbx_error *err);

struct unit_text {
	char text[24];
};

/* Rounded, for a person: "1.5M", "3h". */
struct unit_text format_size(uint64_t bytes);
struct unit_text format_duration(uint64_t ms);
