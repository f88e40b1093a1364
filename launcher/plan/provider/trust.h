/* Making a command trust its sandbox's own authority, beside the system's and the caller's. */
#pragma once

#include "launcher/plan/launch.h"

/* In the sandbox's directory. It holds the directories that trust_write() gives. */
#define SANDBOX_TRUST "trust"

/* These append the system's own list, as PEM and as Java's store. It may have none. */
void append_system_authorities(struct buffer *out);
void append_system_java_store(struct buffer *out);

/* The certificates that the caller's variables name, less the system's. NULL without memory. */
char *named_authorities(void);
/* Points those variables in @env at the file of @all authorities, or of the @extra ones. */
void set_authority_variables(const char *all, const char *extra, struct strv *env);

/* Writes the lists that a command needs, if they are not there, and gives their directory. */
int trust_write(const struct sandbox_spec *spec, const char *own, const char *named,
		const struct buffer *java_store, char **ret, struct sbx_error *err);

/* Shows the lists in that @directory, and names them in the launch's variables. */
int launch_trust(struct launch *launch, const char *directory, struct sbx_error *err);
/* The same for `plan`, with a stand-in for the directory. */
int launch_preview_trust(struct launch *launch, struct sbx_error *err);
