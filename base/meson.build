base_lib = static_library(
  'base',
  'address.cc',
  'memory/buffer.cc', 'memory/buffer_pool.cc', 'memory/mapping.cc',
  'os/connect_race.cc', 'os/descriptor_passing.cc', 'os/peer_user.cc', 'os/socket_stream.cc',
  'os/tcp_state.cc', 'os/whole_file.cc',
  'text/printable.cc', 'text/words.cc',
  include_directories: root,
)
base = declare_dependency(link_with: base_lib, include_directories: root)

if for_wheel
  subdir_done()
endif

# Not for workers or the client library: it allocates, and brings Asio and spdlog.
event_lib = static_library(
  'event',
  'event/log.cc', 'event/loop.cc', 'event/resolver.cc', 'event/sockets.cc',
  'text/flat_json.cc',
  dependencies: [base, json, dependency('spdlog', include_type: 'system')],
  override_options: off_the_fast_path,
)
event = declare_dependency(link_with: event_lib, dependencies: base)
