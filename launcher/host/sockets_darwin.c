#include "launcher/host/sockets.h"

/* Seatbelt refuses to connect to them. */
void sockets_collect(bool with_run, struct strv *out)
{
	(void)with_run, (void)out;
}
