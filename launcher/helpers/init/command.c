/* From the supervisor's frame to a running program. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/platform.h"
#include "common/text.h"
#include "launcher/helpers/init/init.h"

enum {
	EXIT_NOT_STARTED = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

/* A buffer's data is followed by a NUL, so the last string ends whatever was sent. */
static char *next_string(const struct buffer *frame, size_t *at)
{
	if (*at >= frame->size)
		return NULL;

	char *text = frame->data + *at;
	*at += strlen(text) + 1;
	return text;
}

static int next_list(const struct buffer *frame, size_t *at, size_t count, char ***ret)
{
	if (count > frame->size)
		return -EBADMSG;

	_cleanup_free_ char **list = calloc(count + 1, sizeof(*list));
	if (!list)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++)
		if (!(list[i] = next_string(frame, at)))
			return -EBADMSG;
	*ret = TAKE_PTR(list);
	return 0;
}

int init_command_parse(struct init_command *command, struct frame_fds *fds)
{
	const struct buffer *frame = &command->frame;
	struct init_start *start = &command->start;
	size_t at = sizeof(*start), next_fd = 0;

	if (frame->size < at)
		return -EBADMSG;
	memcpy(start, frame->data, at);

	command->cwd = next_string(frame, &at);
	if (!command->cwd || start->argument_count == 0)
		return -EBADMSG;

	int r = next_list(frame, &at, start->argument_count, &command->argv);
	if (r == 0)
		r = next_list(frame, &at, start->variable_count, &command->envp);
	if (r == 0)
		r = next_list(frame, &at, start->socket_dir_count, &command->socket_dirs);

	for (unsigned i = 0; r == 0 && i < ARRAY_SIZE(command->stdio); i++) {
		if (start->terminal_streams & (1u << i))
			continue;
		if (next_fd == fds->count)
			return -EBADMSG;
		command->stdio[i] = take_fd(&fds->items[next_fd++]);
	}
	while (next_fd < fds->count && command->named.count < INIT_MAX_NAMED_FDS)
		command->named.items[command->named.count++] = take_fd(&fds->items[next_fd++]);
	return r;
}

int init_open_terminal(struct init_command *command, struct sbx_error *err)
{
	_cleanup_close_ int master = posix_openpt(O_RDWR | O_NOCTTY), slave = -1;
	const char *name = NULL;

	if (master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0)
		name = ptsname(master);
	if (name)
		slave = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (slave < 0 || ioctl(slave, TIOCSCTTY, 0) < 0 ||
	    ioctl(slave, TIOCSWINSZ, &command->start.window) < 0 ||
	    tcsetattr(slave, TCSANOW, &command->start.settings) < 0)
		return error_errno(err, negative_errno(), "cannot make a terminal in the sandbox");

	for (unsigned i = 0; i < ARRAY_SIZE(command->stdio); i++)
		if ((command->start.terminal_streams & (1u << i)) &&
		    (command->stdio[i] = fcntl(slave, F_DUPFD_CLOEXEC, 3)) < 0)
			return error_errno(err, negative_errno(), "cannot pass the terminal on");
	return take_fd(&master);
}

/* Each is first copied past every wanted number, or one could overwrite another. */
static int renumber_named_fds(const struct init_command *command)
{
	const int32_t *numbers = command->start.named_fds;
	size_t count = command->named.count;
	int copies[INIT_MAX_NAMED_FDS], past = 0;

	for (size_t i = 0; i < count; i++)
		past = numbers[i] < past ? past : numbers[i] + 1;
	for (size_t i = 0; i < count; i++)
		if ((copies[i] = fcntl(command->named.items[i], F_DUPFD_CLOEXEC, past)) < 0)
			return negative_errno();
	for (size_t i = 0; i < count; i++)
		if (dup2(copies[i], numbers[i]) < 0)
			return negative_errno();
	return 0;
}

static void lower_limit(int resource, rlim_t most)
{
	struct rlimit limit = { most, most };

	getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_cur < most ? limit.rlim_cur : most;
	limit.rlim_max = limit.rlim_max < most ? limit.rlim_max : most;
	setrlimit(resource, &limit);
}

static int set_up_process(const struct init_command *command)
{
	const struct init_start *start = &command->start;

	for (int i = 0; i < 3; i++)
		if (dup2(command->stdio[i], i) < 0)
			return negative_errno();
	if (setpgid(0, 0) < 0)
		return negative_errno();

	/* SIGTTOU is still blocked. */
	if (start->terminal_streams &&
	    tcsetpgrp(__builtin_ctz(start->terminal_streams), getpid()) < 0)
		return negative_errno();

	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	umask((mode_t)start->umask);

	/* A handler for cores runs on the host, as root. Linux starts it under any limit but 1. */
	if (start->flags & INIT_CONFINE)
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 1, 1 });

	if (start->file_size_limit > 0)
		lower_limit(RLIMIT_FSIZE, start->file_size_limit);
	return renumber_named_fds(command);
}

/* An empty PATH stands for our own, which in a container is the image's. */
static void take_image_path(char **envp)
{
	const char *own = getenv("PATH");

	for (; *envp; envp++)
		if (streq(*envp, "PATH="))
			*envp = text_format("PATH=%s", own ? own : "/usr/local/bin:/usr/bin:/bin")
					?: *envp;
}

/* Whether @word is NAME=VALUE, which only a shell takes before a program. */
static bool is_assignment(const char *word)
{
	size_t size =
		strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");

	return size > 0 && word[size] == '=';
}

_Noreturn static void give_up(int status, const struct sbx_error *err)
{
	dprintf(STDERR_FILENO, "sbxctl: %s\n", sbx_error_message(err));
	_exit(status);
}

_Noreturn void init_exec(const struct init_command *command)
{
	struct sbx_error err = SBX_ERROR_INIT;
	const char *name = command->argv[0];

	int r = set_up_process(command);
	if (r < 0) {
		error_errno(&err, r, "cannot start '%s'", name);
		give_up(EXIT_NOT_STARTED, &err);
	}

	take_image_path(command->envp);
	environ = command->envp;
	execvp(name, command->argv);

	r = negative_errno();
	if (r != -ENOENT && r != -ENOTDIR) {
		error_errno(&err, r, "cannot run '%s'", name);
		give_up(EXIT_NOT_EXECUTABLE, &err);
	}
	if (is_assignment(name))
		error_set(&err, r, "'%s' is not a program; to set a variable, use --env %s", name,
			  name);
	else if (strchr(name, '/') && access(name, F_OK) == 0)
		error_set(&err, r, "cannot run '%s': its interpreter is not in the sandbox", name);
	else
		error_set(&err, r,
			  "'%s' was not found in the sandbox; put it on PATH or use --read", name);
	give_up(EXIT_NOT_FOUND, &err);
}
