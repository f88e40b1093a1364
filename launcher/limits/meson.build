launcher_sources += files('describe.c', 'ledger.c')
if system == 'linux'
  launcher_sources += files('cgroup_linux.c', 'gate_linux.c', 'meter_linux.c', 'processes_linux.c')
else
  launcher_sources += files('absent_darwin.c')
endif
