/* Checks of names. */
#include "common/name.h"

#include <string.h>

#include "common/text.h"

static bool is_word(const char *text, size_t size, const char *characters)
{
	return size > 0 && size <= NAME_MAX_SIZE && strchr(ALPHANUMERIC, text[0]) &&
	       strspn(text, characters) >= size;
}

bool name_is_valid(const char *name)
{
	return is_word(name, strlen(name), ALPHANUMERIC "._-");
}

bool plugin_name_is_valid(const char *text, size_t size)
{
	return is_word(text, size, ALPHANUMERIC ".-");
}

int name_check(const char *name, struct sbx_error *err)
{
	if (name_is_valid(name))
		return 0;
	return error_set(err, -EINVAL,
			 "bad name '%.100s': use up to %d letters, digits, '.', '_' and '-', "
			 "starting with a letter or digit",
			 name, NAME_MAX_SIZE);
}

int plugin_name_check(const char *plugin, struct sbx_error *err)
{
	if (plugin_name_is_valid(plugin, strlen(plugin)))
		return 0;
	return error_set(err, -EINVAL,
			 "bad plugin name '%.100s': use up to %d letters, digits, '.' and '-', "
			 "starting with a letter or digit",
			 plugin, NAME_MAX_SIZE);
}

bool variable_selects_code(const char *variable)
{
	return streq(variable, "PATH") || text_after(variable, "PATH=") ||
	       text_after(variable, "LD_") || text_after(variable, "DYLD_");
}
