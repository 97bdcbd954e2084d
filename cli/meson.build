cli11 = dependency('CLI11', include_type: 'system')

declarations = ''
addresses = ''
foreach folder : features
  if fs.is_file('..' / folder / 'module.cc')
    declarations += 'namespace @0@ { extern const ModuleType module_type; }'.format(fs.name(folder))
    addresses += '&@0@::module_type,'.format(fs.name(folder))
  endif
endforeach
module_sources += configure_file(
  input: 'modules.cc.in',
  output: 'modules.cc',
  configuration: {'declarations': declarations, 'addresses': addresses},
)
module_workers_lib = static_library('module_workers', worker_sources, dependencies: module_needs)
modules = declare_dependency(
  link_with: [
    static_library(
      'modules',
      module_sources,
      dependencies: [module_needs, json],
      override_options: off_the_fast_path,
    ),
    module_workers_lib,
  ],
  dependencies: module_needs,
)

subdir('doctor')

cli_lib = static_library(
  'cli',
  'output/file_display.cc', 'output/output.cc', 'output/report.cc',
  'stop_signals.cc', 'trunkline.cc',
  'top/figures.cc', 'top/layout.cc', 'top/screen.cc', 'top/top.cc',
  'verbs/cert.cc', 'verbs/explain.cc', 'verbs/file.cc', 'verbs/host.cc', 'verbs/ping.cc',
  'verbs/property_flag.cc', 'verbs/pub.cc', 'verbs/query.cc', 'verbs/reload.cc', 'verbs/routes.cc',
  'verbs/rpc.cc', 'verbs/selector.cc', 'verbs/status.cc', 'verbs/store.cc', 'verbs/sub.cc',
  'verbs/tunnel.cc',
  dependencies: [client_static, selector, tls, openssl, cli11, json],
  # The work is done in the library, and CLI11 takes far longer to compile at -O3.
  override_options: off_the_fast_path,
)
