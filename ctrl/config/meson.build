config_lib = static_library(
  'config',
  'config.cc',
  'cores.cc',
  'ini_file.cc',
  'keys.cc',
  'settings.cc',
  'syntax.cc',
  'text.cc',
  dependencies: [wire, dependency('inih', include_type: 'system')],
)
config = declare_dependency(link_with: config_lib, dependencies: wire)
