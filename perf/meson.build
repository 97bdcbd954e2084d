pktgen = declare_dependency(
  link_with: static_library('pktgen', 'rig/latency.cc', 'rig/pktgen.cc', dependencies: wire),
  dependencies: wire,
)

rig = declare_dependency(
  link_with: static_library('rig', 'rig/rig.cc', dependencies: [pktgen, tls]),
  dependencies: [pktgen, tls],
)

perf_lib = static_library(
  'perf',
  'bridge/bare_relay.cc', 'bridge/bridge.cc', 'bridge/ceiling.cc', 'bridge/client_pktgen.cc',
  'bridge/waves.cc', 'bridge/worker_pktgen.cc',
  'brokers/broker_load.cc', 'brokers/broker_protocols.cc',
  'micro/core_delay.cc', 'micro/feed_bench.cc', 'micro/route_bench.cc',
  'rig/bare_link.cc', 'rig/delay_line.cc',
  dependencies: [client_static, modules, rig, routing],
)

perf_cli_lib = static_library(
  'perf_cli',
  'cli/feed_verb.cc', 'cli/isolation_verbs.cc', 'cli/main.cc', 'cli/verbs.cc',
  link_with: perf_lib,
  dependencies: [client_static, wire, cli11, json],
  override_options: ['optimization=0'],
)

# What `./dev bench python` compares with.
executable('client-load', 'scenarios/client_load.cc', dependencies: client, build_by_default: false)

# Only `./dev bench` asks for this, once it has installed Zenoh.
zenoh_dir = meson.project_build_root() / 'tools/zenoh'
executable(
  'zenoh-load',
  'brokers/zenoh_load.cc',
  dependencies: [rig, json],
  cpp_args: ['-isystem', zenoh_dir / 'include'],
  link_args: [zenoh_dir / 'lib/libzenohc.so'],
  build_rpath: zenoh_dir / 'lib',
  build_by_default: false,
)
