client_include = include_directories('include')

# Apart from the rest, since it reads what peers send and its time goes on hashing and the disk.
client_file_lib = static_library(
  'client_file',
  'file/disk.cc', 'file/folder_listing.cc', 'file/hasher.cc', 'file/incoming_file.cc',
  'file/protocol.cc', 'file/receive_loop.cc', 'file/receiver.cc', 'file/send_loop.cc',
  'file/sender.cc', 'file/stream_copy.cc',
  include_directories: [root, client_include],
  dependencies: [openssl, json],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: off_the_fast_path,
)

client_c_lib = static_library(
  'client_c',
  'c/boundary.cc', 'c/connecting.cc', 'c/events.cc', 'c/files.cc', 'c/publishing.cc',
  'c/requests.cc',
  include_directories: [root, client_include],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: moderately_optimized,
)

client_core_lib = static_library(
  'client',
  'client.cc', 'message.cc', 'rpc.cc',
  'session/head_encoder.cc', 'session/inbox.cc', 'session/session.cc', 'session/session_calls.cc',
  'session/session_exchange.cc', 'session/session_flush.cc', 'session/session_move.cc',
  'session/session_poll.cc', 'session/session_progress.cc', 'session/session_publish.cc',
  'session/session_transaction.cc', 'session/subscribing.cc',
  'transport/connection.cc', 'transport/dial.cc', 'transport/poller.cc', 'transport/rings.cc',
  'transport/waiter.cc',
  include_directories: client_include,
  dependencies: [wire, tls],
  gnu_symbol_visibility: 'inlineshidden',
)

# For this project's own programs, which then run wherever they are copied, and for a wheel.
client_static = declare_dependency(
  link_with: [client_core_lib, client_file_lib],
  include_directories: client_include,
  dependencies: tls,
)
if for_wheel
  subdir_done()
endif

client_lib = shared_library(
  'trunkline',
  link_whole: [client_core_lib, client_c_lib, client_file_lib],
  dependencies: [wire, tls],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  version: '1.0.0',
  install: true,
)
client = declare_dependency(link_with: client_lib, include_directories: client_include)

install_headers(
  'include/trunkline/client.h', 'include/trunkline/client.hh', 'include/trunkline/files.hh',
  subdir: 'trunkline',
)
import('pkgconfig').generate(
  name: 'trunkline',
  description: 'Client library for the Trunkline publish/subscribe gateway',
  libraries: ['-L${libdir}', '-ltrunkline'],
)
