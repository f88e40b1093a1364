/* The text of openapi.json, which the build puts into the program. */
#pragma once

extern const char openapi_text[];
