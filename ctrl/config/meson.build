config_lib = static_library(
  'config',
  'addresses.cc',
  'config.cc',
  'cores.cc',
  'feed_config.cc',
  'ini_file.cc',
  'ip_address.cc',
  'keys.cc',
  'query_definition.cc',
  'settings.cc',
  'source.cc',
  'syntax.cc',
  'text.cc',
  cpp_args: hardening,
  dependencies: [wire, dependency('inih', include_type: 'system')],
)
config = declare_dependency(link_with: config_lib, dependencies: wire)
