/* What a sandbox needs of macOS. */
#include "launcher/api/doctor/check.h"

#define MACFUSE_BUNDLE "/Library/Filesystems/macfuse.fs"

/* Only a mount shows whether the system allows its extension, and the last check makes one. */
static void check_macfuse(struct finding *finding)
{
	if (access(MACFUSE_BUNDLE, F_OK) < 0)
		finding_fail(finding,
			     "install macFUSE with libfuse3, and allow its system extension",
			     "there is no " MACFUSE_BUNDLE);
	else
		buffer_append_string(&finding->detail, MACFUSE_BUNDLE);
}

static void check_seatbelt(struct finding *finding)
{
	static const char *const argv[] = {
		"/usr/bin/sandbox-exec", "-p", "(version 1) (allow default) (deny network*)",
		"/usr/bin/true",	 NULL,
	};

	if (try_program(argv, &finding->detail) != 0)
		finding->cure = "run sbx outside any other Seatbelt sandbox";
	else
		buffer_append_string(&finding->detail, "sandbox-exec applies a profile");
}

const struct check system_checks[] = {
	{ "fuse", .run = check_macfuse },
	{ "seatbelt", .run = check_seatbelt },
	{ 0 },
};
