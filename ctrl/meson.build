link_proto = custom_target(
  input: 'link/link.proto',
  output: ['link.pb.cc', 'link.pb.h'],
  command: [
    find_program('protoc'),
    '--proto_path=@CURRENT_SOURCE_DIR@/link',
    '--cpp_out=@OUTDIR@',
    '@INPUT@',
  ],
)
alias_target('generated', link_proto)

protobuf = declare_dependency(
  sources: link_proto[1],
  include_directories: include_directories('.'),
  dependencies: dependency('protobuf-lite', include_type: 'system'),
)

ctrl_lib = static_library(
  'ctrl',
  'control_core.cc', 'control_core_calls.cc', 'control_core_status.cc',
  'link/addresses.cc', 'link/keepalive.cc', 'link/lane_set.cc', 'link/link.cc', 'link/link_lanes.cc',
  'link/link_opener.cc', 'link/links.cc', 'link/links_status.cc', 'link/neighbour_file.cc',
  'liveness/census.cc', 'liveness/watchdog.cc',
  'mesh/advert_change.cc', 'mesh/advert_gate.cc',
  'mesh/advertiser.cc', 'mesh/compiler.cc', 'mesh/confirmations.cc', 'mesh/departures.cc',
  'mesh/directory.cc', 'mesh/edges.cc', 'mesh/hold_book.cc', 'mesh/inference.cc',
  'mesh/interest_book.cc', 'mesh/local_interests.cc', 'mesh/lost_origins.cc',
  'mesh/mesh.cc', 'mesh/message_router.cc', 'mesh/peers.cc', 'mesh/peers_runs.cc',
  'mesh/remote_interests.cc', 'mesh/router.cc', 'mesh/spares.cc', 'mesh/topology.cc',
  'net/connection.cc', 'net/handshake_queue.cc', 'net/refusals.cc', 'net/silence_watch.cc',
  'net/source_shares.cc',
  'rpc/agents.cc', 'rpc/call_dispatcher.cc', 'rpc/channel.cc',
  'store/durables.cc', 'store/peer_memory.cc', 'store/recollection.cc',
  link_proto[0],
  dependencies: [dataplane, event, protobuf],
  override_options: off_the_fast_path,
)
ctrl = declare_dependency(link_with: ctrl_lib, dependencies: [dataplane, event, protobuf])
