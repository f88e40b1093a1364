launcher_sources += files(
  'activity.c', 'capture.c', 'containers.c', 'denials.c', 'description.c', 'git_layout.c',
  'git_refs.c', 'host_mount.c', 'ids.c', 'job.c', 'job_run.c', 'sandbox.c', 'sandbox_rows.c',
  'spec.c', 'spec_new.c', 'state_dir.c', 'undo_record.c', 'usage_file.c', 'workspace.c',
)
