/* One check of the doctor, and what the checks share. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "launcher/policy/config.h"

/* What earlier checks leave for later ones. */
struct doctor {
	const char *state_dir;
	struct sbx *sbx;      /* NULL unless the state directory opened */
	struct config config; /* zeroed unless it was read */
};

struct finding {
	struct doctor *doctor;
	const struct check *check;
	struct buffer detail;
	const char *cure;     /* static; NULL while all is well */
	struct sbx_error err; /* for the calls that the check makes */
};

struct check {
	const char *name;
	void (*run)(struct finding *finding);
	bool optional;	  /* a plain run does without it */
	const char *cure; /* for a check that sbx-probe makes; NULL: cure_namespaces() */
};

/* The checks of the kernel and the launcher's tools, ended by one without a name. */
extern const struct check system_checks[];

_printf_(3, 4) void finding_fail(struct finding *finding, const char *cure, const char *format,
				 ...);

/*
 * Runs @argv, whose first word is looked up on PATH, with our environment and for a bounded time.
 * Adds one line of its output to @line: the first if it succeeds, else the last. Returns its exit
 * code, or a negative errno with the reason in @line.
 */
int try_program(const char *const *argv, struct buffer *line);

void check_container_engine(struct finding *finding);
/* Runs @argv in a sandbox with no base. @flag, which may be NULL, is a policy option. */
void check_in_sandbox(struct finding *finding, const char *flag, const char *const *argv,
		      const char *cure);
