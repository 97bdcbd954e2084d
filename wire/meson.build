wire_lib = static_library(
  'wire',
  'bundle.cc', 'local_socket.cc', 'properties.cc', 'record_reader.cc', 'ring_file.cc', 'topic.cc',
  'wildcard.cc',
  dependencies: base,
)
wire = declare_dependency(link_with: wire_lib, dependencies: base)
