/* A command's output as a session's holder and attachment read it, and a terminal's input. */
#include <string.h>

#include "common/terminal_modes.h"
#include "launcher/api/session/detach_key.h"
#include "tests/fuzz/fuzz.h"

static void require(bool holds)
{
	if (!holds)
		abort();
}

/* What sets @modes, which is empty for a usual terminal. */
static char *spell(const struct terminal_modes *modes)
{
	struct buffer text = { 0 };

	buffer_append_string(&text, "");
	terminal_modes_append_screen(modes, &text);
	terminal_modes_append_switches(modes, &text);
	return buffer_take(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct terminal_modes whole = { 0 }, by_byte = { 0 }, repeated = { 0 };
	_cleanup_buffer_ struct buffer undo = { 0 };
	struct escape_scanner scanner = { 0 };
	const char *text = (const char *)data;

	terminal_modes_scan(&whole, &(struct escape_scanner){ 0 }, text, size);
	for (size_t i = 0; i < size; i++)
		terminal_modes_scan(&by_byte, &scanner, text + i, 1);

	_cleanup_free_ char *wanted = spell(&whole), *in_pieces = spell(&by_byte);
	require(strcmp(wanted, in_pieces) == 0);

	terminal_modes_scan(&repeated, &(struct escape_scanner){ 0 }, wanted, strlen(wanted));
	_cleanup_free_ char *again = spell(&repeated);
	require(strcmp(wanted, again) == 0);

	terminal_modes_append_undo(&whole, &undo);
	terminal_modes_scan(&whole, &(struct escape_scanner){ 0 }, undo.data, undo.size);
	_cleanup_free_ char *left = spell(&whole);
	require(!*left);

	size_t before = size;
	bool found = detach_key_find(&(struct detach_key){ .control = 0x1c }, text, &before);
	require(found ? before <= size : before == size);
	return 0;
}
