/* The handlers of the routes. openapi.json describes what each takes and gives. */
#pragma once

#include "tools/serve/call.h"

/* commands.c */
handler_fn handle_exec;
handler_fn handle_exec_bg;
handler_fn handle_exec_stream;
handler_fn handle_job_status;
handler_fn handle_job_kill;
handler_fn handle_job_list;

/* sandboxes.c */
handler_fn handle_list;
handler_fn handle_create;
handler_fn handle_fork;
handler_fn handle_inspect;
handler_fn handle_log;
handler_fn handle_stop;
handler_fn handle_destroy;
handler_fn handle_sweep;

/* files.c */
handler_fn handle_read;
handler_fn handle_write;

/* changes.c */
handler_fn handle_status;
handler_fn handle_diff;
handler_fn handle_apply;
handler_fn handle_undo;
handler_fn handle_restore;
handler_fn handle_fetch;
