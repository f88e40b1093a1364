/* A scratch directory that is also the home, with a repository "repo" that has one commit. */
#pragma once

#include "launcher/host/git/repository.h"
#include "tests/unit/testing.h"

int repository_setup(void **state);

#define repository_test(test)                                                                      \
	cmocka_unit_test_setup_teardown(test, repository_setup, scratch_teardown)

#define _cleanup_repository_ _cleanup_(repository_freep)

/* The repository that holds the scratch directory's @name, or NULL. */
struct repository *discover(struct scratch *scratch, const char *name);
