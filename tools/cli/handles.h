/* Scope-bound release of the library's handles. */
#pragma once

#include "common/cleanup.h"
#include "sbx.h"

DEFINE_CLEANUP(struct sbx_options *, sbx_options_free)
DEFINE_CLEANUP(struct sbx_sandbox *, sbx_sandbox_close)
DEFINE_CLEANUP(struct sbx_command *, sbx_command_free)
DEFINE_CLEANUP(struct sbx_child *, sbx_child_free)
DEFINE_CLEANUP(struct sbx_result *, sbx_result_free)
DEFINE_CLEANUP(struct sbx_changes *, sbx_changes_free)
