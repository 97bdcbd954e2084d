module_sources += files('module.cc')
worker_sources += files(
  'worker/client.cc', 'worker/destination.cc', 'worker/message.cc', 'worker/parser.cc',
  'worker/subscribe_options.cc', 'worker/writer.cc',
)
