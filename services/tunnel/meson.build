module_sources += files(
  'actions.cc', 'connection_table.cc', 'dialler.cc', 'far_ends.cc', 'fields.cc', 'listeners.cc',
  'module.cc', 'near_ends.cc', 'settings.cc', 'trace.cc',
)
worker_sources += files(
  'worker/backlog.cc', 'worker/circuit.cc', 'worker/connection.cc', 'worker/demux.cc',
)
