/* Character classes and field names of HTTP/1.1. */
#include "common/http_syntax.h"

#include <string.h>
#include <strings.h>

#include "common/cleanup.h"

bool http_is_token(const char *text)
{
	size_t size = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
				   "0123456789!#$%&'*+-.^_`|~");

	return size > 0 && text[size] == '\0';
}

bool http_is_field_value(const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			return false;
	return true;
}

bool http_is_target(const char *text)
{
	return *text && http_is_field_value(text) && !strpbrk(text, " \t");
}

bool http_field_is_set_by_proxy(const char *name)
{
	static const char *const names[] = {
		"Connection",
		"Content-Length",
		"Host",
		"Keep-Alive",
		"Upgrade",
		"Transfer-Encoding",
		"Proxy-Connection",
		"Proxy-Authorization",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcasecmp(names[i], name) == 0)
			return true;
	return false;
}
