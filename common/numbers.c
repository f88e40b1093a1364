/* A sorted array of numbers. */
#include "common/numbers.h"

#include "common/buffer.h"

int numbers_add(struct numbers *numbers, uint64_t number)
{
	int r = array_grow(&numbers->items, numbers->count, sizeof(number));

	if (r == 0)
		numbers->items[numbers->count++] = number;
	return r;
}

static int compare(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

void numbers_sort(struct numbers *numbers)
{
	if (numbers->count > 0)
		qsort(numbers->items, numbers->count, sizeof(*numbers->items), compare);
}

bool numbers_contain(const struct numbers *sorted, uint64_t number)
{
	return sorted->count > 0 &&
	       bsearch(&number, sorted->items, sorted->count, sizeof(number), compare);
}

void numbers_clear(struct numbers *numbers)
{
	free(numbers->items);
	*numbers = (struct numbers){ 0 };
}
