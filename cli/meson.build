cli11 = dependency('CLI11', include_type: 'system')

subdir('doctor')

# What the unit tests link.
cli_parts_lib = static_library(
  'cli_parts',
  'file/display.cc',
  'file/hasher.cc',
  'file/intake.cc',
  'file/protocol.cc',
  'file/receiver.cc',
  'file/sender.cc',
  'output.cc',
  'text.cc',
  cpp_args: hardening,
  dependencies: [client_static, openssl, json],
  override_options: ['optimization=1'],
)

cli_lib = static_library(
  'cli',
  'cert.cc',
  'doctor.cc',
  'file/disk_file.cc',
  'file/folder.cc',
  'file/receive.cc',
  'file/send.cc',
  'ping.cc',
  'property_flag.cc',
  'pub.cc',
  'query.cc',
  'reload.cc',
  'report.cc',
  'routes.cc',
  'rpc.cc',
  'selector.cc',
  'status.cc',
  'stop_signals.cc',
  'sub.cc',
  'top/figures.cc',
  'top/layout.cc',
  'top/screen.cc',
  'top/top.cc',
  'trunkline.cc',
  'tunnel.cc',
  cpp_args: hardening,
  link_with: cli_parts_lib,
  dependencies: [client_static, selector, tls, openssl, cli11, json],
  # The work is done in the library, and CLI11 takes far longer to compile at -O3.
  override_options: ['optimization=1'],
)
