/* Resolving a policy in a scratch directory with home/, state/ and project/, the current one. */
#pragma once

#include "launcher/policy/policy.h"
#include "tests/unit/testing.h"

int resolving_setup(void **state);
int resolving_teardown(void **state);

#define resolving_test(test)                                                                       \
	cmocka_unit_test_setup_teardown(test, resolving_setup, resolving_teardown)

/* Options as "NAME" or "NAME VALUE". The name "request" adds a request. */
#define OPTIONS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct attempt {
	const char *const *options;
	const struct policy *origin;
	enum host_os os;
};

int attempt_resolve(struct scratch *scratch, struct attempt attempt, struct policy **ret,
		    struct sbx_error *err);

/* The policy lasts until the test ends. */
const struct policy *attempt_accepted(struct scratch *scratch, struct attempt attempt);
/* The message must hold @words. */
void attempt_refused(struct scratch *scratch, struct attempt attempt, int code, const char *words);

#define accepted(...) attempt_accepted(*state, (struct attempt){ .options = OPTIONS(__VA_ARGS__) })
#define refused(code, words, ...)                                                                  \
	attempt_refused(*state, (struct attempt){ .options = OPTIONS(__VA_ARGS__) }, code, words)

/* In these, ' stands for ". The manifest is ../manifest.json. */
void write_config(struct scratch *scratch, const char *json);
void write_manifest(struct scratch *scratch, const char *json);

#define MANIFEST "manifest ../manifest.json"
