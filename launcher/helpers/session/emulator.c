/* sbx-screen: keeps a session's screen for its holder, which is at the other end of one socket. */
#include <string.h>
#include <sys/ioctl.h>

#include "launcher/helpers/session/confine.h"
#include "launcher/helpers/session/screen.h"
#include "launcher/ipc/session.h"

static void act(struct screen *screen, const struct packet *packet, struct channel *holder)
{
	_cleanup_buffer_ struct buffer answer = { 0 };
	struct winsize window;

	if (packet->kind == PACKET_OUTPUT || packet->kind == PACKET_UNSEEN) {
		screen_write(screen, packet->data, packet->size,
			     packet->kind == PACKET_UNSEEN ? &answer : NULL);
		if (answer.size > 0)
			channel_put(holder, PACKET_KEYS, answer.data, answer.size);
	} else if (packet->kind == PACKET_SIZE && packet->size == sizeof(window)) {
		memcpy(&window, packet->data, sizeof(window));
		screen_resize(screen, window.ws_row, window.ws_col);
	} else if (packet->kind == PACKET_ENDED) {
		screen_end(screen);
	} else if (packet->kind == PACKET_PICTURE) {
		screen_draw(screen, &answer);
		channel_put(holder, PACKET_PICTURE, answer.data, answer.size);
	}
}

int main(void)
{
	/* Unlike the holder's, this end blocks. */
	struct channel holder = { .fd = EMULATOR_FD_HOLDER };
	struct packet packet;

	struct screen *screen = emulator_confine() < 0 ? NULL : screen_new();
	while (screen && channel_fill(&holder) >= 0) {
		while (channel_next(&holder, &packet))
			act(screen, &packet, &holder);
		while (channel_flush(&holder) > 0)
			continue;
	}
	/* Nothing that runs at exit could work in here. */
	_exit(screen ? EXIT_SUCCESS : EXIT_FAILURE);
}
