wire_lib = static_library(
  'wire',
  'buffer.cc',
  'buffer_pool.cc',
  'bundle.cc',
  'descriptor_passing.cc',
  'local_socket.cc',
  'mapping.cc',
  'printable.cc',
  'properties.cc',
  'ring_file.cc',
  'socket_stream.cc',
  'topic.cc',
  'whole_file.cc',
  include_directories: root,
)
wire = declare_dependency(link_with: wire_lib, include_directories: root)
