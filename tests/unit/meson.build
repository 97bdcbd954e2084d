# A unit of its own, so that the compiler cannot see into its operators.
allocations_lib = static_library('allocations', 'allocations.cc', include_directories: root)

subdir('wire')
subdir('routing')
subdir('tls')
subdir('reliable')
subdir('dpdk')
subdir('config')
subdir('client')
subdir('file')
subdir('selector')
subdir('query')
subdir('explain')

foreach name, suite : {
  'base': {'sources': ['base/connect_race_test.cc', 'base/resolver_test.cc'], 'needs': event},
  'uring': {'sources': ['uring/flight_cap_test.cc', 'uring/stream_test.cc'], 'needs': uring},
  'dataplane': {
    'sources': [
      'dataplane/backlog_test.cc',
      'dataplane/batch_test.cc',
      'dataplane/compressor_test.cc',
      'dataplane/flow_test.cc',
      'dataplane/idle_strategy_test.cc',
      'dataplane/memory_test.cc',
      'dataplane/rights_test.cc',
      'dataplane/wildcard_test.cc',
    ],
    'needs': dataplane,
  },
  'protocols': {'sources': ['protocols/bodies_test.cc', 'protocols/parsers_test.cc', 'protocols/roll_call_test.cc'], 'needs': [modules, gmock]},
  'ctrl': {
    'sources': [
      'ctrl/drain_test.cc',
      'ctrl/keepalive_test.cc',
      'ctrl/lane_set_test.cc',
      'ctrl/service_keys_test.cc',
    ],
    'needs': modules,
  },
  'admin': {'sources': ['admin/http_server_test.cc'], 'needs': [modules, gmock]},
  'store': {'sources': ['store/holder_test.cc'], 'needs': store},
  'doctor': {'sources': ['doctor/doctor_test.cc'], 'needs': [doctor, gmock]},
  'tunnel': {'sources': ['tunnel/circuit_test.cc', 'tunnel/settings_test.cc'], 'needs': modules},
  'perf': {
    'sources': ['perf/feed_test.cc', 'perf/latency_test.cc', 'perf/pktgen_test.cc'],
    'needs': pktgen,
  },
}
  test(
    name,
    executable(
      name + '_test',
      suite['sources'],
      dependencies: [suite['needs'], gtest],
      override_options: ['optimization=0'],
    ),
    timeout: 300,
  )
endforeach
