module_sources += files('control_clients.cc', 'module.cc')
worker_sources += files('worker/frame_validator.cc', 'worker/ring_stream.cc', 'worker/session.cc')
