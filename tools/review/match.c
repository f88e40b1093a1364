/* Comparing bytes. Only ASCII letters have a case here. */
#include "tools/review/match.h"

#include "common/text.h"

bool match_at(const char *data, size_t size, const char *search)
{
	bool exact = true, has_capital = false;

	for (size_t i = 0; search[i]; i++) {
		if (i >= size || ascii_lower(data[i]) != ascii_lower(search[i]))
			return false;
		exact &= data[i] == search[i];
		has_capital |= ascii_lower(search[i]) != search[i];
	}
	return exact || !has_capital;
}

bool match_within(const char *data, size_t size, const char *search)
{
	for (size_t at = 0; at < size; at++)
		if (match_at(data + at, size - at, search))
			return true;
	return false;
}
