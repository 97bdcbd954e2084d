client_include = include_directories('include')

client_lib = shared_library(
  'trunkline',
  'client.cc',
  'control.cc',
  'message.cc',
  'rpc.cc',
  'session/head_encoder.cc',
  'session/inbox.cc',
  'session/session.cc',
  'session/session_calls.cc',
  'session/session_move.cc',
  'session/session_publish.cc',
  'transport/connection.cc',
  'transport/dial.cc',
  'transport/rings.cc',
  'transport/waiter.cc',
  include_directories: client_include,
  dependencies: [wire, tls],
  gnu_symbol_visibility: 'inlineshidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  version: meson.project_version(),
  soversion: 0,
  install: true,
)
client = declare_dependency(link_with: client_lib, include_directories: client_include)

# The same code for this project's own programs, which then run wherever they are copied.
client_static = declare_dependency(
  link_with: static_library('client', objects: client_lib.extract_all_objects(recursive: false)),
  include_directories: client_include,
  dependencies: tls,
)

install_headers('include/trunkline/client.hh', subdir: 'trunkline')
import('pkgconfig').generate(
  name: 'trunkline',
  description: 'Client library for the Trunkline publish/subscribe gateway',
  libraries: ['-L${libdir}', '-ltrunkline'],
)
