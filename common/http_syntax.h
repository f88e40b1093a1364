/* Which characters each part of an HTTP/1.1 request head may hold. */
#pragma once

#include <stdbool.h>

/* A method, or the name of a field. */
bool http_is_token(const char *text);
/* A request's target: no space and no control character. */
bool http_is_target(const char *text);
bool http_is_field_value(const char *text);

/* Whether the field @name routes or frames a message, so that a proxy writes it by itself. */
bool http_field_is_set_by_proxy(const char *name);
