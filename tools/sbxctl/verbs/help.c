/* help: the list of verbs, or one of them. */
#include "tools/sbxctl/help.h"
#include "tools/sbxctl/invocation.h"

int verb_help(struct invocation *call, struct sbx_error *err)
{
	const struct verb *verb;

	if (!operand(call, 0)) {
		help_print_overview(&call->out);
		return 0;
	}
	if (verb_find(operand(call, 0), &verb, err) < 0) {
		console_error(&call->console, err);
		return STATUS_USAGE;
	}
	help_print_verb(&call->out, verb);
	return 0;
}
