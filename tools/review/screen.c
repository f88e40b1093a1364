/* Small questions about the screen's state. */
#include "tools/review/screen.h"

#include "common/endpoint.h"
#include "common/text.h"
#include "tools/sbxctl/report.h"

void screen_say(struct screen *screen, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = text_vformat(format, arguments);
	va_end(arguments);
	free(screen->message);
	screen->message = text;
}

void screen_clear(struct screen *screen)
{
	browser_clear(&screen->changes);
	browser_clear(&screen->step);
	json_decref(screen->steps.rows);
	json_decref(screen->refused.rows);
	strv_clear(&screen->host_rules);
	buffer_clear(&screen->search);
	free(screen->trouble);
	free(screen->message);
	for (size_t i = 0; i < screen->act_count; i++)
		strv_clear(&screen->acts[i].pathspecs);
	free(screen->acts);
	sbx_sandbox_close(screen->sandbox);
	sbx_close(screen->sbx);
	strv_clear(&screen->notices);
}

struct browser *screen_browser(struct screen *screen)
{
	if (screen->tab == TAB_REFUSED)
		return NULL;
	return screen->tab == TAB_CHANGES ? &screen->changes : &screen->step;
}

struct table *screen_table(struct screen *screen)
{
	if (screen->tab == TAB_CHANGES)
		return NULL;
	return screen->tab == TAB_HISTORY ? &screen->steps : &screen->refused;
}

bool refusal_is_of_host(const json_t *refusal)
{
	return streq(report_string(refusal, "kind"), "net");
}

/* The command chose the name. One that is no host, such as "*.com", must not become a rule. */
static bool lacked_rule(const json_t *refusal, struct endpoint *ret_host)
{
	return refusal_is_of_host(refusal) && streq(report_string(refusal, "rule"), "allow-host") &&
	       endpoint_parse(report_string(refusal, "target"), ret_host, NULL) >= 0;
}

bool screen_has_allowed(const struct screen *screen, const json_t *refusal)
{
	struct endpoint host;
	struct host_rule rule;

	if (!lacked_rule(refusal, &host))
		return false;
	if (host.port == 0)
		return host_list_has_name(&screen->host_rules, host.host);
	STRV_FOREACH(text, &screen->host_rules)
		if (host_rule_parse(text, &rule, NULL) >= 0 && host_rule_matches(&rule, &host))
			return true;
	return false;
}

bool screen_can_allow(const struct screen *screen, const json_t *refusal)
{
	struct endpoint host;

	return lacked_rule(refusal, &host) && !screen_has_allowed(screen, refusal);
}
