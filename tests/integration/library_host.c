/* A host of the installed library. Its argument names a check; test_library.py runs each. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sbx.h>

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define CHECK(condition) check(condition, #condition, __LINE__, NULL)
/* Calls a function of the library with one more argument, the error, and checks that it works. */
#define MUST(function, ...)                                                                        \
	({                                                                                         \
		struct sbx_error err_ = SBX_ERROR_INIT;                                            \
		check(function(__VA_ARGS__, &err_) >= 0, #function, __LINE__, &err_);              \
	})

enum {
	THREADS = 6,
	PATIENCE_MS = 30000,
	FEW_FDS = 256,
};

struct host {
	struct sbx *sbx;
	struct sbx_options *options;
	struct sbx_sandbox *sandbox;
	const char *nap; /* shell text for a long sleep that the test can recognise */
};

static void check(bool holds, const char *what, int line, const struct sbx_error *err)
{
	if (holds)
		return;
	fprintf(stderr, "line %d: %s %s\n", line, what, err ? sbx_error_message(err) : "");
	_exit(1);
}

static struct sbx_command *shell(const char *script)
{
	struct sbx_command *command = NULL;

	MUST(sbx_command_new, ARGV("sh", "-c", script), &command);
	return command;
}

static void create(struct host *host)
{
	MUST(sbx_create, host->sbx, host->options, NULL, 0, SBX_CREATE_OWNED, &host->sandbox);
}

static void dispose(struct host *host)
{
	MUST(sbx_dispose, host->sandbox, 0);
	sbx_sandbox_close(host->sandbox);
}

static struct sbx_child *spawn_scratch(struct host *host, const char *script)
{
	struct sbx_command *command = shell(script);
	struct sbx_child *child = NULL;

	MUST(sbx_spawn_scratch, host->sbx, host->options, command, &child);
	sbx_command_free(command);
	return child;
}

static void expect_echo(struct sbx_sandbox *sandbox, const char *input)
{
	struct sbx_command *command = shell("cat");
	struct sbx_result *result = NULL;

	MUST(sbx_command_set_input, command, input, strlen(input));
	MUST(sbx_exec, sandbox, command, &result);
	CHECK(strcmp(sbx_result_output(result, SBX_STDOUT, NULL), input) == 0);
	sbx_result_free(result);
	sbx_command_free(command);
}

static void expect_byte(struct sbx_child *child, char wanted)
{
	int fd = sbx_child_take_fd(child, SBX_STDOUT);
	char byte = 0;

	CHECK(read(fd, &byte, 1) == 1 && byte == wanted);
	close(fd);
}

static bool has_exited(const struct sbx_child *child, int timeout_ms)
{
	struct pollfd watched = { .fd = sbx_child_exit_fd(child), .events = POLLIN };

	return poll(&watched, 1, timeout_ms) == 1;
}

static int wait_status(struct sbx_child *child)
{
	struct sbx_result *result = NULL;

	MUST(sbx_child_wait, child, &result);
	int status = sbx_result_status(result);
	sbx_result_free(result);
	return status;
}

static bool nothing_left(struct host *host)
{
	char *list = NULL;

	MUST(sbx_list, host->sbx, NULL, NULL, &list);
	bool empty = strcmp(list, "[]") == 0;
	free(list);
	return empty;
}

static void *work_in_thread(void *userdata)
{
	struct host *shared = userdata, own = *shared;
	char text[32];

	snprintf(text, sizeof(text), "%p", (void *)&own);
	create(&own);
	for (int i = 0; i < 4; i++) {
		expect_echo(shared->sandbox, text);
		expect_echo(own.sandbox, text);
	}
	dispose(&own);
	return NULL;
}

static void threads_share_handles(struct host *host)
{
	pthread_t threads[THREADS];

	create(host);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, work_in_thread, host) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	dispose(host);
}

static void *spawn_in_thread(void *host)
{
	return spawn_scratch(host, "head -c 1; exit 7");
}

static void child_outlives_its_thread(struct host *host)
{
	pthread_t thread;
	void *child = NULL;

	CHECK(pthread_create(&thread, NULL, spawn_in_thread, host) == 0);
	pthread_join(thread, &child);
	CHECK(!has_exited(child, 200));

	int input = sbx_child_take_fd(child, SBX_STDIN);
	CHECK(write(input, "x", 1) == 1);
	close(input);
	expect_byte(child, 'x');
	CHECK(has_exited(child, PATIENCE_MS));
	CHECK(wait_status(child) == 7);
	sbx_child_free(child);
}

static void pipe_ends_before_what_lingers(struct host *host)
{
	struct sbx_child *child = NULL;
	char script[256], said[32] = "";

	MUST(sbx_options_set, host->options, "linger", NULL);
	create(host);
	snprintf(script, sizeof(script), "%s & echo $$", host->nap);
	struct sbx_command *command = shell(script);
	MUST(sbx_spawn, host->sandbox, command, &child);

	int output = sbx_child_take_fd(child, SBX_STDOUT);
	CHECK(read(output, said, sizeof(said) - 1) > 0 && read(output, &(char){ 0 }, 1) == 0);
	CHECK(sbx_child_pid(child) > 1 && strtol(said, NULL, 10) == sbx_child_pid(child));
	CHECK(wait_status(child) == 0);
	close(output);
	sbx_child_free(child);
	sbx_command_free(command);
	dispose(host);
}

static struct sbx_child *start_stubborn_plugin(struct host *host)
{
	char script[256];

	snprintf(script, sizeof(script),
		 "trap '' TERM; mkdir -p a/b; chmod 0 a; setsid %s & printf x; wait", host->nap);
	struct sbx_child *child = spawn_scratch(host, script);
	expect_byte(child, 'x');
	return child;
}

static void kill_removes_the_scratch_tree(struct host *host)
{
	struct sbx_child *child = start_stubborn_plugin(host);

	CHECK(!nothing_left(host));
	MUST(sbx_child_kill, child);
	CHECK(nothing_left(host) && has_exited(child, 0));
	CHECK(wait_status(child) == 128 + SIGKILL);
	sbx_child_free(child);
}

static void free_removes_the_scratch_tree(struct host *host)
{
	sbx_child_free(start_stubborn_plugin(host));
	CHECK(nothing_left(host));
}

static void host_dies(struct host *host)
{
	start_stubborn_plugin(host);
	raise(SIGKILL);
}

/* A host that leaves reaping to the kernel, and whose SIGPIPE would kill it. */
static void host_ignores_sigchld(struct host *host)
{
	static const char input[1 << 20];
	struct sbx_command *command = shell("exit 5");
	struct sbx_result *result = NULL;

	signal(SIGCHLD, SIG_IGN);
	create(host);
	MUST(sbx_command_set_input, command, input, sizeof(input));
	MUST(sbx_exec, host->sandbox, command, &result);
	CHECK(sbx_result_exit_code(result) == 5);
	sbx_result_free(result);
	sbx_command_free(command);
	dispose(host);
	signal(SIGCHLD, SIG_DFL);
}

static void descriptors_go_nowhere(struct host *host)
{
	bool ours[FEW_FDS];
	int inheritable = dup(STDIN_FILENO);

	for (int fd = 0; fd < FEW_FDS; fd++)
		ours[fd] = fcntl(fd, F_GETFD) >= 0;
	struct sbx_child *child = spawn_scratch(host, "ls /proc/self/fd | wc -l; cat");
	for (int fd = 0; fd < FEW_FDS; fd++)
		CHECK(ours[fd] || fcntl(fd, F_GETFD) != 0);
	expect_byte(child, '4'); /* the three streams, and the listing */
	sbx_child_free(child);
	close(inheritable);
}

static void errors_are_returned(struct host *host)
{
	struct sbx_error err = SBX_ERROR_INIT;
	struct sbx_sandbox *none = NULL;
	int fd = -1;

	CHECK(sbx_find(host->sbx, "nowhere", &none, &err) == -ENOENT && !none);
	CHECK(strstr(sbx_error_message(&err), "nowhere") != NULL);
	CHECK(sbx_options_set(host->options, "memory", "much", NULL) == -EINVAL);
	create(host);
	CHECK(sbx_open_read(host->sandbox, "../lock", &fd, &err) == -EXDEV && fd == -1);
	sbx_error_clear(&err);
	dispose(host);
}

static int fail_at_a_file(void *calls, const struct sbx_entry *entry)
{
	++*(int *)calls;
	return S_ISREG(entry->mode) ? -EACCES : 0;
}

static void visitor_ends_a_walk(struct host *host)
{
	int calls = 0, fd = -1;

	create(host);
	MUST(sbx_open_write, host->sandbox, "a/first", &fd);
	close(fd);
	MUST(sbx_open_write, host->sandbox, "b/second", &fd);
	close(fd);
	CHECK(sbx_walk(host->sandbox, "", 2, 0, fail_at_a_file, &calls, NULL) == -EACCES);
	CHECK(calls == 2);
	dispose(host);
}

/* Passing over a flag could turn what was meant as a dry run into a real one. */
static void foreign_flags_are_refused(struct host *host)
{
	const unsigned later = 1U << 30;
	struct sbx_changes *changes = NULL;
	struct sbx_sandbox *none = NULL;
	char *report = NULL;

	create(host);
	struct sbx_sandbox *box = host->sandbox;
	CHECK(sbx_create(host->sbx, host->options, NULL, 0, later, &none, NULL) == -EINVAL);
	CHECK(sbx_fork(box, NULL, NULL, 0, later, &none, NULL) == -EINVAL);
	CHECK(sbx_sweep(host->sbx, later, 0, &report, NULL) == -EINVAL);
	CHECK(sbx_dispose(box, later, NULL) == -EINVAL && !nothing_left(host));
	CHECK(sbx_status(box, NULL, later, &changes, NULL) == -EINVAL);
	CHECK(sbx_diff(box, NULL, later, NULL, NULL, NULL) == -EINVAL);
	CHECK(sbx_restore(box, ARGV("."), NULL, SBX_APPLY_DRY_RUN, &changes, NULL) == -EINVAL);
	MUST(sbx_restore, box, ARGV("."), NULL, SBX_CHANGE_IGNORED, &changes);
	sbx_changes_free(changes);

	struct sbx_command *any = NULL;
	MUST(sbx_command_new, ARGV("true"), &any);
	CHECK(sbx_command_set_stdio(any, SBX_STDOUT, SBX_STDIO_INHERIT + 1) == -EINVAL);
	CHECK(sbx_command_set_stdio(any, SBX_STDOUT, SBX_STDIO_INHERIT) == 0);
	sbx_command_free(any);
	dispose(host);
}

static int spawn_stand_in(void *calls, const struct sbx_spawn_request *request, pid_t *ret_pid)
{
	char *const argv[] = { "sh", "-c", "printf y; exit 9", NULL };
	posix_spawn_file_actions_t actions;

	++*(int *)calls;
	CHECK(strcmp(request->argv[2], "printf x") == 0);
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd < 3; fd++)
		posix_spawn_file_actions_adddup2(&actions, request->stdio[fd], fd);
	int r = posix_spawnp(ret_pid, "sh", &actions, NULL, argv, (char *const *)request->envp);
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

static void spawner_is_replaced(struct host *host)
{
	int calls = 0;

	for (int real = 0; real <= 1; real++) {
		sbx_set_spawner(host->sbx, real ? NULL : spawn_stand_in, &calls);
		struct sbx_child *child = spawn_scratch(host, "printf x");
		expect_byte(child, real ? 'x' : 'y');
		CHECK(has_exited(child, PATIENCE_MS) && wait_status(child) == (real ? 0 : 9));
		sbx_child_free(child);
	}
	CHECK(calls == 1);
}

/* What a library could leave behind in its host. */
struct traces {
	int descriptors;
	void (*handlers[NSIG])(int);
	bool blocked[NSIG];
};

static void take_traces(struct traces *traces)
{
	DIR *listing = opendir("/proc/self/fd");
	sigset_t mask;

	CHECK(listing != NULL);
	while (readdir(listing))
		traces->descriptors++;
	closedir(listing);

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	for (int signo = 1; signo < NSIG; signo++) {
		struct sigaction action = { 0 };

		sigaction(signo, NULL, &action);
		traces->handlers[signo] = action.sa_handler;
		traces->blocked[signo] = sigismember(&mask, signo) == 1;
	}
}

static void run_check(void (*run)(struct host *host), const char *nap)
{
	struct traces before = { 0 }, after = { 0 };
	struct host host = { .nap = nap };

	take_traces(&before);
	MUST(sbx_open, NULL, &host.sbx);
	MUST(sbx_options_new, &host.options);
	MUST(sbx_options_set, host.options, "empty", NULL);
	run(&host);
	sbx_options_free(host.options);
	sbx_close(host.sbx);
	take_traces(&after);

	CHECK(after.descriptors == before.descriptors);
	for (int signo = 1; signo < NSIG; signo++)
		CHECK(after.handlers[signo] == before.handlers[signo] &&
		      after.blocked[signo] == before.blocked[signo]);
	CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(struct host *host);
	} checks[] = {
		{ "threads_share_handles", threads_share_handles },
		{ "child_outlives_its_thread", child_outlives_its_thread },
		{ "pipe_ends_before_what_lingers", pipe_ends_before_what_lingers },
		{ "kill_removes_the_scratch_tree", kill_removes_the_scratch_tree },
		{ "free_removes_the_scratch_tree", free_removes_the_scratch_tree },
		{ "host_dies", host_dies },
		{ "host_ignores_sigchld", host_ignores_sigchld },
		{ "descriptors_go_nowhere", descriptors_go_nowhere },
		{ "errors_are_returned", errors_are_returned },
		{ "visitor_ends_a_walk", visitor_ends_a_walk },
		{ "foreign_flags_are_refused", foreign_flags_are_refused },
		{ "spawner_is_replaced", spawner_is_replaced },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(checks) / sizeof(checks[0]); i++) {
		if (strcmp(argv[1], checks[i].name) == 0) {
			run_check(checks[i].run, argv[2]);
			return 0;
		}
	}
	return 2;
}
