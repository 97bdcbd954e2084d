cli11 = dependency('CLI11', include_type: 'system')

cli_lib = static_library(
  'cli',
  'cert.cc',
  'output.cc',
  'ping.cc',
  'property_flag.cc',
  'pub.cc',
  'report.cc',
  'routes.cc',
  'rpc.cc',
  'selector.cc',
  'status.cc',
  'stop_signals.cc',
  'sub.cc',
  'text.cc',
  'trunkline.cc',
  dependencies: [client_static, selector, tls, openssl, cli11, json],
  # The work is done in the library, and CLI11 takes far longer to compile at -O3.
  override_options: ['optimization=1'],
)
