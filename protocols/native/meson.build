module_sources += files('control_clients.cc')
worker_sources += files(
  'worker/frame_validator.cc', 'worker/leave_taking.cc', 'worker/ring_stream.cc',
  'worker/session.cc',
)
