/* A handle's spec, with what may have changed in its policy since the handle was made. */
#pragma once

#include "launcher/state/sandbox.h"

/* Starts zeroed, and must not be moved. It borrows from the handle. */
struct current_spec {
	struct sandbox_spec spec;
	struct policy policy;
	struct sbx_sandbox *stored;
};

int current_spec_load(const struct sbx_sandbox *sandbox, struct current_spec *out,
		      struct sbx_error *err);
void current_spec_clear(struct current_spec *current);
