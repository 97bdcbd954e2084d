module_sources += files(
  'listings.cc', 'module.cc', 'packing.cc', 'request.cc', 'requests.cc', 'stream_terms.cc',
)
worker_sources += files(
  'worker/api_socket.cc', 'worker/message.cc', 'worker/socket.cc', 'worker/stream.cc',
)
module_needs += dependency('zlib')
