#include "tests/unit/launcher/host/git/fixture.h"

int repository_setup(void **state)
{
	int r = scratch_setup(state);
	if (r != 0)
		return r;

	struct scratch *scratch = *state;
	setenv("HOME", scratch->path, 1);
	setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
	unsetenv("GIT_CONFIG_GLOBAL");
	unsetenv("XDG_CONFIG_HOME");

	scratch_write(scratch, ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
	scratch_write(scratch, "repo/README", "hello\n");
	scratch_write(scratch, "repo/src/main.c", "int main;\n");
	scratch_shell(scratch,
		      "cd repo && git init -q -b main && git add -A && git commit -qm first");
	return 0;
}

struct repository *discover(struct scratch *scratch, const char *name)
{
	struct repository *repository = NULL;

	assert_int_equal(repository_discover(scratch_path(scratch, name), &repository, NULL), 0);
	return repository;
}
