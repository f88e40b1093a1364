/* A command's output in a session's emulator, across a resize and the command's end. */
#include "launcher/helpers/session/screen.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer output = { 0 };
	struct screen *screen = screen_new();
	const char *text = (const char *)data;

	screen_write(screen, text, size / 2, &output);
	if (size >= 2)
		screen_resize(screen, data[0] % 32, data[1] % 32);
	screen_write(screen, text + size / 2, size - size / 2, &output);
	screen_draw(screen, &output);
	screen_end(screen);
	screen_free(screen);
	return 0;
}
