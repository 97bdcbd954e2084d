uring_lib = static_library(
  'uring_stream',
  'event.cc', 'flight_cap.cc', 'io_uring.cc', 'polled_socket.cc', 'stream.cc', 'udp.cc', 'udp_socket.cc',
  dependencies: [wire, dependency('liburing', include_type: 'system')],
)
uring = declare_dependency(link_with: uring_lib, dependencies: wire)
