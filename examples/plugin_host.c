/*
 * A host that keeps an untrusted plugin running in a scratch sandbox. It sends the plugin each line
 * of its own input, and prints the line that comes back.
 *
 *	cc plugin_host.c -o plugin_host $(pkg-config --cflags --libs sbx)
 *	echo hello | ./plugin_host shout manifest.json sed -u 's/.*$/\U&/'
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <sbx.h>

#define TIMEOUT_MS 10000

/* The manifest is the plugin's own, so sbx refuses whatever it asks beyond the plugin's grants. */
static int start_plugin(struct sbx *sbx, const char *name, const char *manifest,
			const char *const *argv, struct sbx_child **ret, struct sbx_error *err)
{
	const char *const policy[][2] = {
		{ "empty", NULL },
		{ "plugin", name },
		{ "manifest", manifest },
	};
	struct sbx_options *options = NULL;
	struct sbx_command *command = NULL;

	int r = sbx_options_new(&options, err);
	for (size_t i = 0; r >= 0 && i < sizeof(policy) / sizeof(policy[0]); i++)
		r = sbx_options_set(options, policy[i][0], policy[i][1], err);
	if (r >= 0)
		r = sbx_command_new(argv, &command, err);
	if (r >= 0) {
		/* Its stdin and stdout are pipes. The result keeps a part of its stderr. */
		sbx_command_set_stdio(command, SBX_STDERR, SBX_STDIO_CAPTURE);
		r = sbx_spawn_scratch(sbx, options, command, ret, err);
	}
	sbx_command_free(command);
	sbx_options_free(options);
	return r;
}

static bool becomes_readable(int fd)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };

	return poll(&watched, 1, TIMEOUT_MS) == 1;
}

/* False if the plugin ends or times out before it completes a line. */
static bool print_answer(int from_plugin)
{
	char byte = 0;

	while (byte != '\n') {
		if (!becomes_readable(from_plugin) || read(from_plugin, &byte, 1) != 1)
			return false;
		putchar(byte);
	}
	return fflush(stdout) == 0;
}

static bool relay_lines(struct sbx_child *plugin)
{
	int to_plugin = sbx_child_take_fd(plugin, SBX_STDIN);
	int from_plugin = sbx_child_take_fd(plugin, SBX_STDOUT);
	bool answered = true;
	char *line = NULL;
	size_t capacity = 0;
	ssize_t size;

	while (answered && (size = getline(&line, &capacity, stdin)) > 0)
		answered =
			write(to_plugin, line, (size_t)size) == size && print_answer(from_plugin);

	free(line);
	close(to_plugin); /* asks the plugin to end */
	close(from_plugin);
	return answered;
}

/* The exit descriptor fits into any event loop. Here it only bounds the wait. */
static int await_plugin(struct sbx_child *plugin, struct sbx_error *err)
{
	struct sbx_result *result = NULL;
	int r = 0;

	if (!becomes_readable(sbx_child_exit_fd(plugin)))
		r = sbx_child_kill(plugin, err);
	if (r >= 0)
		r = sbx_child_wait(plugin, &result, err);
	if (r < 0)
		return r;

	int status = sbx_result_status(result);
	if (status != 0)
		fprintf(stderr, "the plugin ended with status %d\n%s", status,
			sbx_result_output(result, SBX_STDERR, NULL));
	sbx_result_free(result);
	return status;
}

int main(int argc, char **argv)
{
	struct sbx_error err = SBX_ERROR_INIT;
	struct sbx_child *plugin = NULL;
	struct sbx *sbx = NULL;
	bool answered = false;

	if (argc < 4) {
		fputs("usage: plugin_host NAME MANIFEST COMMAND...\n", stderr);
		return 2;
	}
	/* The library leaves signals to its host, and a plugin may die while we write to it. */
	signal(SIGPIPE, SIG_IGN);

	int r = sbx_open(NULL, &sbx, &err);
	if (r >= 0)
		r = start_plugin(sbx, argv[1], argv[2], (const char *const *)argv + 3, &plugin,
				 &err);
	if (r >= 0) {
		answered = relay_lines(plugin);
		r = await_plugin(plugin, &err);
	}
	if (r < 0)
		fprintf(stderr, "plugin_host: %s\n", sbx_error_message(&err));

	sbx_child_free(plugin); /* removes the sandbox, and all that the plugin wrote */
	sbx_close(sbx);
	sbx_error_clear(&err);
	return r == 0 && answered ? 0 : 1;
}
