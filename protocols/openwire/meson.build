module_sources += files('module.cc')
worker_sources += files(
  'worker/advisories.cc', 'worker/client.cc', 'worker/client_consumers.cc', 'worker/codec.cc',
  'worker/inflater.cc', 'worker/message.cc', 'worker/parser.cc', 'worker/primitives.cc', 'worker/session.cc',
)
module_needs += dependency('zlib')
