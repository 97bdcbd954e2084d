worker_sources += files(
  'worker/client.cc', 'worker/message.cc', 'worker/parser.cc', 'worker/writer.cc',
)
