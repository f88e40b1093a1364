/* Trying another program, which may be broken in any way, a hang included. */
#include "launcher/api/doctor/check.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/platform.h"
#include "common/spawn.h"
#include "common/strv.h"
#include "common/text.h"

#define TIMEOUT_MS 20000
#define OUTPUT_LIMIT (1 << 20)

void finding_fail(struct finding *finding, const char *cure, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&finding->detail, format, arguments);
	va_end(arguments);
	finding->cure = cure;
}

/* Returns the wait status. */
static int wait_or_kill(pid_t pid)
{
	_cleanup_close_ int watch = open_process_watch(pid);
	struct pollfd ended = { .fd = watch, .events = POLLIN };
	int ready = 1;

	if (watch >= 0) {
		do
			ready = poll(&ended, 1, TIMEOUT_MS);
		while (ready < 0 && errno == EINTR);
	}
	if (ready == 0)
		kill(-pid, SIGKILL);

	int status = spawn_wait(pid);
	return ready == 0 ? -ETIMEDOUT : status;
}

static void add_one_line(int output_fd, bool first, struct buffer *line)
{
	_cleanup_buffer_ struct buffer output = { 0 };
	_cleanup_strv_ struct strv lines = { 0 };

	if (lseek(output_fd, 0, SEEK_SET) < 0 || read_all(output_fd, OUTPUT_LIMIT, &output) < 0 ||
	    !output.data || strv_split(&lines, output.data, '\n') < 0 || lines.count == 0)
		return;
	buffer_append_string(line, lines.items[first ? 0 : lines.count - 1]);
}

/* Not spawn_capture(), which would wait for ever on a program that hangs. */
static int run_to_file(const char *const *argv, int output_fd)
{
	_cleanup_strv_ struct strv resolved = { 0 };
	char *path = NULL;
	pid_t pid;

	int r = strchr(argv[0], '/') ? 0 : find_program(argv[0], &path);
	if (r < 0)
		return r;
	strv_add_owned(&resolved, path ? path : strdup(argv[0]));
	if (strv_extend(&resolved, argv + 1) < 0 || resolved.failed)
		return -ENOMEM;

	const struct spawn spawn = {
		.argv = strv_items(&resolved),
		.envp = (const char *const *)environ,
		.fds = (const int[]){ -1, output_fd, output_fd },
		.fd_count = 3,
		.new_session = true,
	};
	r = spawn_program(&spawn, &pid, NULL);
	return r < 0 ? r : wait_or_kill(pid);
}

int try_program(const char *const *argv, struct buffer *line)
{
	_cleanup_close_ int output_fd = open_anonymous_file();
	int status = output_fd < 0 ? output_fd : run_to_file(argv, output_fd);

	if (status < 0) {
		buffer_printf(line, "cannot run %s: %s", argv[0], errno_text(-status));
		return status;
	}

	size_t before = line->size;
	int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	add_one_line(output_fd, code == 0, line);
	if (code != 0 && line->size == before)
		buffer_printf(line, "%s ended with status %d", argv[0], code);
	return code;
}
