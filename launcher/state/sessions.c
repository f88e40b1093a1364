/* A record is locked before it is written, so one that can be read and has no lock is lost. */
#include "launcher/state/sessions.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/frame.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "common/units.h"

enum {
	RECORD_VERSION = 1,
	RECORD_MAX_SIZE = 64 << 20,
};

struct entry_name {
	char text[24];
};

static struct entry_name entry_name(unsigned number, const char *suffix)
{
	struct entry_name name;

	snprintf(name.text, sizeof(name.text), "%u%s", number, suffix);
	return name;
}

/* Those of the records in @dir_fd, in order. */
static int list_numbers(int dir_fd, struct numbers *out)
{
	_cleanup_strv_ struct strv names = { 0 };
	uint64_t number;

	int r = list_names_at(dir_fd, ".", &names);
	STRV_FOREACH(name, &names)
		if (r >= 0 && parse_count(name, 1, INT_MAX, &number, NULL) >= 0)
			r = numbers_add(out, number);
	numbers_sort(out);
	return r;
}

static int create_next(int dir_fd, unsigned *ret_number)
{
	_cleanup_(numbers_clear) struct numbers taken = { 0 };

	int r = list_numbers(dir_fd, &taken);
	if (r < 0)
		return r;

	unsigned last = taken.count ? (unsigned)taken.items[taken.count - 1] : 0;
	for (*ret_number = last + 1;; ++*ret_number) {
		int fd = openat(dir_fd, entry_name(*ret_number, "").text,
				O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd >= 0 || errno != EEXIST)
			return fd < 0 ? negative_errno() : fd;
	}
}

static int listen_and_write(int dir_fd, unsigned number, int fd, const struct buffer *text)
{
	const struct entry_name name = entry_name(number, ".sock");

	int r = lock_take(fd, SESSION_LOCK_ALIVE, 0);
	if (r < 0)
		return r;

	_cleanup_close_ int listener = socket_listen_at(dir_fd, name.text);
	r = listener < 0 ? listener : write_all(fd, text->data, text->size);
	return r < 0 ? r : take_fd(&listener);
}

int session_record_create(const struct sbx_sandbox *sandbox, const struct strv *argv,
			  struct session_record *ret, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_json_ json_t *json =
		json_pack("{si so sI}", "version", RECORD_VERSION, "command", json_text_list(argv),
			  "started_at_ms", (json_int_t)wall_ms());
	unsigned number = 0;

	int r = json_append_line(&text, json, err);
	if (r < 0)
		return r;

	_cleanup_close_ int dir_fd = ensure_directory_at(sandbox->dir_fd, SANDBOX_SESSIONS, 0700);
	_cleanup_close_ int fd = dir_fd < 0 ? dir_fd : create_next(dir_fd, &number);
	int listener = fd < 0 ? fd : listen_and_write(dir_fd, number, fd, &text);
	if (listener < 0 && fd >= 0)
		session_record_remove(sandbox->dir_fd, number);
	if (listener < 0)
		return error_errno(err, listener, "cannot make a session in sandbox %s",
				   sandbox->spec.id);

	*ret = (struct session_record){ number, take_fd(&fd), listener };
	return 0;
}

void session_record_remove(int sandbox_dir_fd, unsigned number)
{
	_cleanup_close_ int dir_fd = open_directory_at(sandbox_dir_fd, SANDBOX_SESSIONS);

	/* The record goes last, since its name keeps the number taken. */
	if (dir_fd >= 0) {
		unlinkat(dir_fd, entry_name(number, ".sock").text, 0);
		unlinkat(dir_fd, entry_name(number, "").text, 0);
	}
}

int session_connect(int sandbox_dir_fd, unsigned number)
{
	_cleanup_close_ int dir_fd = open_directory_at(sandbox_dir_fd, SANDBOX_SESSIONS);
	if (dir_fd < 0)
		return dir_fd;
	if (faccessat(dir_fd, entry_name(number, "").text, F_OK, 0) < 0)
		return negative_errno();

	/* A copy of the state directory may lack the socket. */
	int fd = socket_connect_at(dir_fd, entry_name(number, ".sock").text);
	return fd == -ENOENT ? -ECONNREFUSED : fd;
}

static const char *state_of(int fd)
{
	if (lock_is_held(fd, SESSION_LOCK_ALIVE) == 0)
		return "lost";
	if (lock_is_held(fd, SESSION_LOCK_ATTACHED) > 0)
		return "attached";
	return lock_is_held(fd, SESSION_LOCK_ENDED) > 0 ? "ended" : "detached";
}

/* Skips a record that cannot be read: it is being made or removed, or a power cut emptied it. */
static int describe(int dir_fd, unsigned number, json_t *list)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	json_int_t started_at_ms;
	json_t *command;

	_cleanup_close_ int fd = openat(dir_fd, entry_name(number, "").text, O_RDWR | O_CLOEXEC);
	if (fd < 0 || read_all(fd, RECORD_MAX_SIZE, &text) < 0)
		return 0;

	_cleanup_json_ json_t *record = json_loadb(text.data, text.size, 0, NULL);
	if (json_unpack(record, "{so sI}", "command", &command, "started_at_ms", &started_at_ms))
		return 0;
	return json_array_append_new(list, json_pack("{si ss sO sI}", "number", (int)number,
						     "state", state_of(fd), "command", command,
						     "started_at_ms", started_at_ms));
}

json_t *sessions_describe(int sandbox_dir_fd)
{
	_cleanup_(numbers_clear) struct numbers numbers = { 0 };
	_cleanup_json_ json_t *list = json_array();

	_cleanup_close_ int dir_fd = open_directory_at(sandbox_dir_fd, SANDBOX_SESSIONS);
	if (dir_fd >= 0 && list_numbers(dir_fd, &numbers) == -ENOMEM)
		return NULL;
	for (size_t i = 0; i < numbers.count; i++)
		if (describe(dir_fd, (unsigned)numbers.items[i], list) < 0)
			return NULL;
	return TAKE_PTR(list);
}
