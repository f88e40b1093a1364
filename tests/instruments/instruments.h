/* What the files here share. meson.build says what they are for. */
#pragma once

/* The directory that reports or counts go to. The linters see these files without one. */
#ifndef INSTRUMENT_OUTPUT
#define INSTRUMENT_OUTPUT "."
#endif

/* The product's calls of NAME come to __wrap_NAME, and __real_NAME is the C library's. */
#define WRAPS(name) __typeof__(name) __wrap_##name, __real_##name
