fuzz_worker = declare_dependency(
  link_with: static_library('fuzz_worker', 'worker.cc', dependencies: modules, build_by_default: false),
  dependencies: modules,
)

# `parts` stand in for the command line's libraries, which are slow to build with the sanitizers.
fuzz_targets = {
  'client': {'needs': [client_static, ctrl]},
  'config': {'needs': doctor, 'parts': ['cli/verbs/property_flag.cc']},
  'lane': {'needs': fuzz_worker},
  'mesh': {'needs': modules},
  'native': {'needs': fuzz_worker},
  'openwire': {'needs': fuzz_worker},
  'packets': {'needs': modules},
  'query': {'needs': modules},
  'reliable': {'needs': reliable},
  'requests': {
    'needs': [modules, json],
    'parts': ['client/file/protocol.cc'],
  },
  'records': {'needs': tls},
  'sealing': {'needs': reliable},
  'selector': {'needs': selector},
  'stomp': {'needs': fuzz_worker},
  'segment': {'needs': [store, sqlite], 'parts': ['tests/sim/disk.cc']},
  'websocket': {'needs': fuzz_worker},
}

if '-fsanitize=fuzzer-no-link' in get_option('cpp_args')
  foreach name, target : fuzz_targets
    parts = []
    foreach part : target.get('parts', [])
      parts += meson.project_source_root() / part
    endforeach
    executable(
      name,
      'entry.cc',
      name + '.cc',
      parts,
      cpp_args: '-DFUZZ_TARGET=' + name,
      link_args: '-fsanitize=fuzzer',
      include_directories: client_include,
      dependencies: target['needs'],
    )
  endforeach
else
  fuzz_sources = []
  foreach name, target : fuzz_targets
    fuzz_sources += name + '.cc'
  endforeach
  test(
    'fuzz_replay',
    executable(
      'replay_test',
      'replay_test.cc',
      'worker.cc',
      fuzz_sources,
      meson.project_source_root() / 'cli/verbs/property_flag.cc',
      meson.project_source_root() / 'tests/sim/disk.cc',
      dependencies: [doctor, client_static, json, sqlite, gtest],
      override_options: ['optimization=0', 'unity_size=20'],
    ),
    env: {'FUZZ_DIR': meson.current_source_dir()},
  )
endif
