module_sources += files('module.cc')
worker_sources += files(
  'worker/client.cc', 'worker/message.cc', 'worker/parser.cc', 'worker/writer.cc',
)
