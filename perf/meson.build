pktgen = declare_dependency(
  link_with: static_library('pktgen', 'latency.cc', 'pktgen.cc', dependencies: wire),
  dependencies: wire,
)

rig = declare_dependency(
  link_with: static_library('rig', 'rig.cc', dependencies: [pktgen, tls]),
  dependencies: [pktgen, tls],
)

perf_lib = static_library(
  'perf',
  'bare_relay.cc',
  'bridge.cc',
  'broker_load.cc',
  'broker_protocols.cc',
  'ceiling.cc',
  'client_pktgen.cc',
  'delay_line.cc',
  'feed_bench.cc',
  'route_bench.cc',
  'waves.cc',
  'worker_pktgen.cc',
  dependencies: [client_static, ctrl, rig, routing],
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

# Only `./dev bench` asks for this, once it has installed Zenoh.
zenoh_dir = meson.project_build_root() / 'tools/zenoh'
executable(
  'zenoh-load',
  'zenoh_load.cc',
  dependencies: [rig, json],
  cpp_args: ['-isystem', zenoh_dir / 'include'],
  link_args: [zenoh_dir / 'lib/libzenohc.so'],
  build_rpath: zenoh_dir / 'lib',
  build_by_default: false,
)
