/* The HTTP front end of the operations: everything under /api. */
#pragma once

#include "tools/serve/access.h"
#include "tools/serve/http.h"

/* Its userdata is a struct access. */
http_admit_fn api_admit;
