/* What is on the other end of a descriptor. */
#pragma once

#include <stdbool.h>

/* A terminal that understands cursor and colour sequences. */
bool terminal_takes_escapes(int fd);
/* The same, unless NO_COLOR is set. */
bool terminal_takes_colour(int fd);
/* A terminal that this process may read and draw on: it is not a background job there. */
bool terminal_is_foreground(int fd);
