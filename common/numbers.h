/* A set of numbers that is filled, sorted once, and then searched. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct numbers {
	uint64_t *items;
	size_t count;
};

/* 0 or -ENOMEM. */
int numbers_add(struct numbers *numbers, uint64_t number);
void numbers_sort(struct numbers *numbers);
bool numbers_contain(const struct numbers *sorted, uint64_t number);
void numbers_clear(struct numbers *numbers);
