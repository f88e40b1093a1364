/* Writing and reading the note of a sandbox's command. */
#include "launcher/state/last_command.h"

#include <fcntl.h>

#include "common/file.h"
#include "common/lock.h"
#include "common/text.h"

#define LAST_COMMAND_FILE "command"

enum {
	MAX_COMMAND_BYTES = 1024,
	MAX_FILE_BYTES = 16 * MAX_COMMAND_BYTES,
};

static json_t *first_words(const struct strv *argv)
{
	json_t *words = json_array();
	size_t room = MAX_COMMAND_BYTES;

	for (size_t i = 0; i < argv->count && room > 0; i++) {
		size_t size = strnlen(argv->items[i], room - 1);

		json_array_append_new(words, json_text_sized(argv->items[i], size));
		room -= size + 1;
	}
	return words;
}

/* In place, since the lock belongs to the file. A reader takes half a note for none. */
static void write_note(int fd, const struct strv *argv, const json_t *outcome)
{
	_cleanup_free_ char *text = NULL;
	_cleanup_json_ json_t *note = json_pack("{so sO? sO?}", "command", first_words(argv),
						"exit_code", json_object_get(outcome, "exit_code"),
						"signal", json_object_get(outcome, "signal"));

	if (json_to_text(note, &text, NULL) >= 0)
		pwrite_all(fd, text, strlen(text) + 1, 0);
}

int last_command_begin(int sandbox_dir_fd, const struct strv *argv)
{
	_cleanup_close_ int fd =
		openat(sandbox_dir_fd, LAST_COMMAND_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	int r = fd < 0 ? negative_errno() : lock_take(fd, 0, 0);
	if (r < 0)
		return r;
	write_note(fd, argv, NULL);
	return take_fd(&fd);
}

void last_command_end(int fd, const struct strv *argv, const json_t *outcome)
{
	if (fd < 0)
		return;
	write_note(fd, argv, outcome);
	/* A supervisor that has forked has a copy of the descriptor. */
	lock_release(fd, 0);
	close(fd);
}

json_t *last_command_describe(int sandbox_dir_fd)
{
	_cleanup_buffer_ struct buffer text = { 0 };
	_cleanup_json_ json_t *note = NULL;

	/* What follows the first NUL is left from a longer note. */
	if (read_file_at(sandbox_dir_fd, LAST_COMMAND_FILE, MAX_FILE_BYTES, &text) >= 0 &&
	    text.size > 0)
		note = json_loads(text.data, 0, NULL);
	return json_pack("{sO? sO? sO?}", "command", json_object_get(note, "command"), "exit_code",
			 json_object_get(note, "exit_code"), "signal",
			 json_object_get(note, "signal"));
}
