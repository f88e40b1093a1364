/*
 * <poll.h> in the macOS build. Apple's poll() answers POLLNVAL for most devices, such as /dev/tty,
 * /dev/null and macFUSE's. Any standard stream may be one, so every call is redirected.
 */
#pragma once

#include_next <poll.h>

#include "common/poll_darwin.h"

#define poll(...) poll_with_devices(__VA_ARGS__)
