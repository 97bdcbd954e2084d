module_sources += files('port.cc')
worker_sources += files(
  'worker/consumers.cc', 'worker/frame_builder.cc', 'worker/message_session.cc',
  'worker/receipts.cc',
)
