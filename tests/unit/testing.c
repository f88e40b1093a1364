/* The scratch directory of a unit test. Built on libc alone, so that it can judge common/ too. */
#include "tests/unit/testing.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char *keep(struct scratch *scratch, char *string)
{
	char **grown = realloc(scratch->strings, (scratch->string_count + 1) * sizeof(*grown));

	if (!grown || !string)
		abort();
	scratch->strings = grown;
	grown[scratch->string_count++] = string;
	return string;
}

static char *join(struct scratch *scratch, const char *dir, const char *name)
{
	char *path;

	assert_true(asprintf(&path, "%s/%s", dir, name) >= 0);
	return keep(scratch, path);
}

/* Closes @fd. */
static const char *read_to_end(struct scratch *scratch, int fd)
{
	char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);
	char block[4096];
	ssize_t count;

	assert_non_null(stream);
	while ((count = read(fd, block, sizeof(block))) > 0)
		assert_int_equal(fwrite(block, 1, (size_t)count, stream), count);
	assert_int_equal(count, 0);
	assert_int_equal(fclose(stream), 0);
	close(fd);
	return keep(scratch, text);
}

static void make_parents(struct scratch *scratch, const char *name)
{
	char *copy = keep(scratch, strdup(name));

	for (char *slash = strchr(copy, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		(void)mkdirat(scratch->fd, copy, 0755);
		*slash = '/';
	}
}

int scratch_setup(void **state)
{
	struct scratch *scratch = calloc(1, sizeof(*scratch));
	const char *tmp = getenv("TMPDIR");

	if (!scratch)
		abort();
	*state = scratch;

	char *made = mkdtemp(join(scratch, tmp ? tmp : "/tmp", "sbx-unit.XXXXXX"));
	if (!made)
		return -1;
	scratch->path = keep(scratch, realpath(made, NULL));
	scratch->fd = open(scratch->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return scratch->fd < 0 ? -1 : 0;
}

int scratch_teardown(void **state)
{
	struct scratch *scratch = *state;

	scratch_shell(scratch, "cd / && chmod -R u+rwx \"$HOME\" && rm -rf \"$HOME\"");
	close(scratch->fd);
	for (size_t i = 0; i < scratch->string_count; i++)
		free(scratch->strings[i]);
	free(scratch->strings);
	free(scratch);
	return 0;
}

const char *scratch_path(struct scratch *scratch, const char *name)
{
	return join(scratch, scratch->path, name);
}

const char *scratch_mkdir(struct scratch *scratch, const char *name)
{
	const char *inside = join(scratch, name, ".");

	make_parents(scratch, inside);
	assert_int_equal(faccessat(scratch->fd, inside, F_OK, 0), 0);
	return scratch_path(scratch, name);
}

const char *scratch_write(struct scratch *scratch, const char *name, const char *text)
{
	make_parents(scratch, name);

	int fd = openat(scratch->fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	assert_true(fd >= 0);
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	close(fd);
	return scratch_path(scratch, name);
}

const char *scratch_read(struct scratch *scratch, const char *name)
{
	int fd = openat(scratch->fd, name, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_to_end(scratch, fd);
}

static pid_t start_shell(struct scratch *scratch, const char *script, int output)
{
	char *home;

	assert_true(asprintf(&home, "HOME=%s", scratch->path) >= 0);

	char *const envp[] = {
		keep(scratch, home),
		"PATH=/usr/local/bin:/usr/bin:/bin",
		"LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test",
		"GIT_AUTHOR_EMAIL=test@example.test",
		"GIT_COMMITTER_NAME=Test",
		"GIT_COMMITTER_EMAIL=test@example.test",
		NULL,
	};
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (pid == 0) {
		if (fchdir(scratch->fd) == 0 && dup2(output, STDOUT_FILENO) >= 0)
			execle("/bin/sh", "sh", "-ec", script, (char *)NULL, envp);
		_exit(127);
	}
	return pid;
}

const char *scratch_shell(struct scratch *scratch, const char *format, ...)
{
	va_list arguments;
	char *script;
	int output[2];
	int status;

	va_start(arguments, format);
	assert_true(vasprintf(&script, format, arguments) >= 0);
	va_end(arguments);
	assert_int_equal(pipe(output), 0);

	pid_t pid = start_shell(scratch, keep(scratch, script), output[1]);
	close(output[1]);

	const char *text = read_to_end(scratch, output[0]);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	if (status != 0)
		fail_msg("failed: %s\n%s", script, text);
	return text;
}
