/* The detach key, and the messages before and after a session. The library relays the terminal. */
#include "tools/sbxctl/session.h"

#include <signal.h>
#include <strings.h>

#include "common/text.h"
#include "tools/cli/signals.h"
#include "tools/sbxctl/foreground.h"

enum {
	/* EX_TEMPFAIL. With 0, `sbxctl run --session -- make && deploy` would go on too early. */
	STATUS_DETACHED = 75,
	CONTROL_BITS = 0x1f,
};

DEFINE_CLEANUP(struct sbx_attachment *, sbx_attachment_free)

bool session_is_wanted(const struct invocation *call)
{
	return (call->verb->in_session || has_flag(call, FLAG_SESSION)) && isatty(STDIN_FILENO) &&
	       isatty(STDOUT_FILENO);
}

/* Returns the key's byte, or 0 for none. H, I, J and M are Backspace, Tab and Enter. */
static int read_detach_key(struct sbx_error *err)
{
	const char *text = getenv("SBX_DETACH_KEY");

	if (!text || !*text)
		return '\\' & CONTROL_BITS;
	if (streq(text, "none"))
		return 0;

	const char *key = text_after_any_case(text, "ctrl-");
	if (key && byte_is_one_of(ascii_lower(*key), "abcdefgklnopqrstuvwxyz\\]") && !key[1])
		return *key & CONTROL_BITS;
	return error_set(err, -EINVAL,
			 "SBX_DETACH_KEY is '%.40s'; use none, or ctrl- and then \\, ] or a letter "
			 "other than h, i, j and m",
			 text);
}

static void say_how_to_return(struct invocation *call, const struct sbx_attachment *attachment,
			      const char *what)
{
	unsigned number = 0;
	const char *label = sbx_attachment_sandbox(attachment, &number);

	if (label)
		console_note(&call->console, "%s; to come back: sbxctl attach %s %u", what, label,
			     number);
	else
		console_note(&call->console, "%s; to come back: sbxctl attach", what);
}

static int show(struct invocation *call, struct sbx_attachment *attachment, char key,
		struct sbx_error *err)
{
	int status = 0;

	int watch = signals_watch(err);
	if (watch < 0)
		return watch;
	signals_take_over(watch);

	int end = sbx_attachment_relay(attachment, key, watch, &status, err);
	const char *label = sbx_attachment_sandbox(attachment, NULL);
	if (end < 0 && label) {
		console_error(&call->console, err);
		console_note(&call->console, "to see what is left: sbxctl inspect %s", label);
		return STATUS_REFUSED;
	}
	if (end < 0 || end == SBX_ATTACHMENT_FINISHED)
		return end < 0 ? end : status;

	say_how_to_return(call, attachment,
			  end == SBX_ATTACHMENT_TAKEN ? "another terminal has attached"
						      : "detached");

	int signo = signals_take(watch);
	return signo ? signal_status(signo) : STATUS_DETACHED;
}

int session_start(struct invocation *call, struct sbx_error *err)
{
	_cleanup_(sbx_attachment_freep) struct sbx_attachment *attachment = NULL;

	int key = read_detach_key(err);
	int r = key < 0 ? key : sbx_session_fork(&call->session, &attachment, err);

	return r < 0 || call->session ? r : show(call, attachment, (char)key, err);
}

void session_announce(struct invocation *call)
{
	int key = call->session ? read_detach_key(NULL) : 0;

	if (key > 0)
		console_note(&call->console,
			     "Ctrl-%c leaves this running; `sbxctl attach` comes back", key | '@');
}

int session_attach(struct invocation *call, const char *ref, unsigned number, struct sbx_error *err)
{
	_cleanup_(sbx_attachment_freep) struct sbx_attachment *attachment = NULL;

	int key = read_detach_key(err);
	int r = key < 0 ? key : sbx_attach(call->sbx, ref, number, &attachment, err);
	return r < 0 ? r : show(call, attachment, (char)key, err);
}

/* A Ctrl-C that comes this late was still meant for the command. */
bool session_wait(struct invocation *call, int watch)
{
	int r = 1;

	while (call->session && (r = sbx_session_wait(call->session, watch, NULL)) == 0 &&
	       signals_take(watch) == SIGINT)
		continue;
	return r > 0;
}
