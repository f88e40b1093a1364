/*
 * The names that stand for ".git". HFS+ ignores case and some invisible characters. NTFS ignores
 * case, trailing dots and spaces and a stream's name, knows the short name "git~1", and splits at a
 * backslash.
 */
#include <stdint.h>

#include "common/dot_git.h"
#include "common/text.h"

/* U+200C to U+200F, U+202A to U+202E, U+206A to U+206F and U+FEFF: three bytes each in UTF-8. */
static bool is_invisible(const char *at, const char *end)
{
	static const struct {
		uint8_t first, second, from, to;
	} ranges[] = {
		{ 0xe2, 0x80, 0x8c, 0x8f },
		{ 0xe2, 0x80, 0xaa, 0xae },
		{ 0xe2, 0x81, 0xaa, 0xaf },
		{ 0xef, 0xbb, 0xbf, 0xbf },
	};
	const uint8_t *bytes = (const uint8_t *)at;

	if (end - at < 3 || bytes[0] < 0xe2)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (bytes[0] == ranges[i].first && bytes[1] == ranges[i].second &&
		    bytes[2] >= ranges[i].from && bytes[2] <= ranges[i].to)
			return true;
	return false;
}

/* The next visible byte in lower case, or -1 at the end. */
static int next_folded(const char **at, const char *end)
{
	while (is_invisible(*at, end))
		*at += 3;
	if (*at == end)
		return -1;
	return (uint8_t)ascii_lower(*(*at)++);
}

static bool folds_to(const char *at, const char *end, const char *word)
{
	int byte;

	for (; *word; word++)
		if (next_folded(&at, end) != *word)
			return false;
	do
		byte = next_folded(&at, end);
	while (byte == '.' || byte == ' ');
	return byte == -1 || byte == ':' || byte == '\\';
}

bool name_is_dot_git(const char *name, size_t size)
{
	const char *end = name + size;

	for (const char *at = name;; at++) {
		if (folds_to(at, end, ".git") || folds_to(at, end, "git~1"))
			return true;
		at = memchr(at, '\\', (size_t)(end - at));
		if (!at)
			return false;
	}
}

bool path_has_dot_git(const char *path)
{
	/* Every spelling has that letter, so skip to the next name that does. */
	for (const char *at = path; (at = strpbrk(at, "gG"));) {
		while (at > path && at[-1] != '/')
			at--;

		size_t size = strcspn(at, "/");
		if (name_is_dot_git(at, size))
			return true;
		at += size;
	}
	return false;
}
