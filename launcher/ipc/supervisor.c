#include "launcher/ipc/supervisor_protocol.h"

#include <sys/wait.h>

#include "common/clock.h"

json_t *outcome_of_status(int wait_status, bool timed_out, uint64_t duration_ms)
{
	bool exited = !timed_out && WIFEXITED(wait_status);
	bool signalled = !timed_out && WIFSIGNALED(wait_status);

	return json_pack("{s:o,s:o,s:b,s:s?,s:I,s:I}", "exit_code",
			 exited ? json_integer(WEXITSTATUS(wait_status)) : json_null(), "signal",
			 signalled ? json_integer(WTERMSIG(wait_status)) : json_null(), "timed_out",
			 timed_out, "limit", timed_out ? "time" : NULL, "duration_ms",
			 (json_int_t)duration_ms, "finished_at_ms", (json_int_t)wall_ms());
}
