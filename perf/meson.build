pktgen = declare_dependency(
  link_with: static_library('pktgen', 'pktgen.cc', dependencies: wire),
  dependencies: wire,
)

perf_lib = static_library(
  'perf',
  'bridge.cc',
  'broker_load.cc',
  'broker_protocols.cc',
  'ceiling.cc',
  'client_pktgen.cc',
  'feed_bench.cc',
  'rig.cc',
  'route_bench.cc',
  'worker_pktgen.cc',
  dependencies: [client_static, ctrl, pktgen, routing],
)

perf_cli_lib = static_library(
  'perf_cli',
  'feed_verb.cc',
  'isolation_verbs.cc',
  'main.cc',
  'verbs.cc',
  link_with: perf_lib,
  dependencies: [client_static, wire, cli11, json],
  override_options: ['optimization=0'],
)
