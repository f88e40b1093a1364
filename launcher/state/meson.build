launcher_sources += files(
  'activity.c', 'capture.c', 'containers.c', 'denials.c', 'description.c', 'git_layout.c',
  'git_refs.c', 'git_staged.c', 'git_work.c', 'host_mount.c', 'ids.c', 'job.c', 'job_run.c', 'sandbox.c',
  'sandbox_entries.c', 'sandbox_rows.c', 'spec.c', 'spec_move.c', 'spec_new.c', 'state_dir.c',
  'trash.c', 'trash_note.c', 'trash_reopen.c', 'undo_record.c', 'usage_file.c', 'workspace.c',
)
launcher_sources += files('base_identity.c', 'base_identity_' + system + '.c')
launcher_sources += files('last_command.c', 'overlays.c', 'placeholders.c', 'project.c')
launcher_sources += files('current_spec.c', 'removed.c', 'traces.c', 'traffic.c')
launcher_sources += files('agent_home.c', 'agent_login.c', 'sessions.c')
