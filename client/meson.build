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

client_lib = shared_library(
  'trunkline',
  'client.cc', 'message.cc', 'rpc.cc',
  'session/head_encoder.cc', 'session/inbox.cc', 'session/session.cc', 'session/session_calls.cc',
  'session/session_flush.cc', 'session/session_move.cc', 'session/session_progress.cc',
  'session/session_publish.cc', 'session/session_transaction.cc',
  'transport/connection.cc', 'transport/dial.cc', 'transport/rings.cc', 'transport/waiter.cc',
  include_directories: client_include,
  link_whole: client_file_lib,
  dependencies: [wire, tls],
  gnu_symbol_visibility: 'inlineshidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  version: '1.0.0',
  install: true,
)
client = declare_dependency(link_with: client_lib, include_directories: client_include)

# The same code for this project's own programs, which then run wherever they are copied.
client_objects = client_lib.extract_all_objects(recursive: false)
client_static = declare_dependency(
  link_with: [static_library('client', objects: client_objects), client_file_lib],
  include_directories: client_include,
  dependencies: tls,
)

install_headers('include/trunkline/client.hh', 'include/trunkline/files.hh', subdir: 'trunkline')
import('pkgconfig').generate(
  name: 'trunkline',
  description: 'Client library for the Trunkline publish/subscribe gateway',
  libraries: ['-L${libdir}', '-ltrunkline'],
)
