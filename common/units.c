/* Parsing and formatting numbers that have units. */
#include "common/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

struct unit {
	const char *suffix;
	uint64_t factor;
};

/* Largest first. The last row is what a bare number means. */
static const struct unit sizes[] = {
	{ "T", 1ull << 40 }, { "G", 1 << 30 }, { "M", 1 << 20 }, { "K", 1 << 10 }, { "", 1 },
};
static const struct unit durations[] = {
	{ "d", 86400000 }, { "h", 3600000 }, { "m", 60000 },
	{ "s", 1000 },	   { "ms", 1 },	     { "", 1000 },
};
static const struct unit counts[] = { { "", 1 } };

/* Small enough that adding it to a time, or turning it into nanoseconds, cannot overflow. */
#define LONGEST_MS (36500ull * 86400000)

static int parse(const char *text, const struct unit *unit, uint64_t max, uint64_t *ret)
{
	const char *at = text;
	uint64_t number = 0;
	bool overflow = false;

	for (; *at >= '0' && *at <= '9'; at++)
		overflow |= __builtin_mul_overflow(number, 10, &number) ||
			    __builtin_add_overflow(number, *at - '0', &number);
	if (at == text)
		return -EINVAL;

	for (; strcasecmp(at, unit->suffix) != 0; unit++)
		if (!*unit->suffix)
			return -EINVAL;

	if (overflow || __builtin_mul_overflow(number, unit->factor, &number) || number > max)
		return -ERANGE;
	*ret = number;
	return 0;
}

int parse_size(const char *text, uint64_t *ret_bytes, struct sbx_error *err)
{
	int r = parse(text, sizes, INT64_MAX, ret_bytes);
	if (r == -ERANGE)
		return error_set(err, -EINVAL, "the size '%s' is too large", text);
	if (r < 0)
		return error_set(err, r, "'%s' is not a size; write 4096, 64K, 512M or 2G", text);
	return 0;
}

int parse_duration(const char *text, uint64_t *ret_ms, struct sbx_error *err)
{
	int r = parse(text, durations, LONGEST_MS, ret_ms);
	if (r == -ERANGE)
		return error_set(err, -EINVAL, "the duration '%s' is over 36500d", text);
	if (r < 0)
		return error_set(err, r, "'%s' is not a duration; write 500ms, 30s, 5m, 2h or 7d",
				 text);
	return 0;
}

int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *ret, struct sbx_error *err)
{
	uint64_t count;

	if (parse(text, counts, max, &count) < 0 || count < min)
		return error_set(err, -EINVAL,
				 "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				 min, max);
	*ret = count;
	return 0;
}

static struct unit_text format(uint64_t value, const struct unit *unit)
{
	struct unit_text result;

	while (unit->factor > 1 && value < unit->factor)
		unit++;

	uint64_t tenths = (uint64_t)((double)value * 10 / (double)unit->factor + 0.5);
	if (tenths < 100 && tenths % 10 != 0)
		snprintf(result.text, sizeof(result.text), "%u.%u%s", (unsigned)tenths / 10,
			 (unsigned)tenths % 10, unit->suffix);
	else
		snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s", (tenths + 5) / 10,
			 unit->suffix);
	return result;
}

struct unit_text format_size(uint64_t bytes)
{
	return format(bytes, sizes);
}

struct unit_text format_duration(uint64_t ms)
{
	return format(ms, durations);
}
