/*
 * A build tool: `sbx-manual TEMPLATE` copies the template to stdout, and replaces each line that is
 * the name of a section with that section.
 */
#include <fcntl.h>
#include <stdio.h>

#include "common/file.h"
#include "common/text.h"
#include "tools/manual/sections.h"

enum {
	MAX_TEMPLATE_SIZE = 1 << 20,
};

static const struct {
	const char *line;
	section_fn *append;
} sections[] = {
	{ "@MAN_VERBS@\n", man_verbs },	   { "@MAN_POLICY@\n", man_policy },
	{ "@MAN_EXEC@\n", man_exec },	   { "#@BASH_VERB_NAMES@\n", bash_verb_names },
	{ "#@BASH_VERBS@\n", bash_verbs }, { "#@ZSH_VERB_NAMES@\n", zsh_verb_names },
	{ "#@ZSH_VERBS@\n", zsh_verbs },   { "#@FISH_VERBS@\n", fish_verbs },
};

static void expand_line(struct buffer *to, const char *line, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (text_after(line, sections[i].line)) {
			sections[i].append(to);
			return;
		}
	}
	buffer_append(to, line, size);
}

static int expand(const char *path)
{
	_cleanup_buffer_ struct buffer template = { 0 };
	_cleanup_buffer_ struct buffer text = { 0 };

	int r = read_file_at(AT_FDCWD, path, MAX_TEMPLATE_SIZE, &template);
	if (r < 0)
		return r;

	for (const char *line = template.data; line && *line;) {
		size_t size = strcspn(line, "\n");

		size += line[size] == '\n';
		expand_line(&text, line, size);
		line += size;
	}
	return text.failed ? -ENOMEM : write_all(STDOUT_FILENO, text.data, text.size);
}

int main(int argc, char **argv)
{
	int r = argc == 2 ? expand(argv[1]) : -EINVAL;

	if (r < 0)
		fprintf(stderr, "sbx-manual TEMPLATE: %s\n", strerror(-r));
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
