subdir('config')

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
  'admin/admin.cc',
  'admin/http_server.cc',
  'admin/metrics.cc',
  'admin/status_json.cc',
  'admin/topology_json.cc',
  'clients.cc',
  'control_clients.cc',
  'gateway.cc',
  'inspector.cc',
  'io/connection.cc',
  'io/loop.cc',
  'io/sockets.cc',
  'link/greeter.cc',
  'link/lane_set.cc',
  'link/link.cc',
  'link/link_lanes.cc',
  'link/links.cc',
  'link/neighbour_file.cc',
  'lobby.cc',
  'log.cc',
  'mesh/advertiser.cc',
  'mesh/confirmations.cc',
  'mesh/courier.cc',
  'mesh/directory.cc',
  'mesh/edges.cc',
  'mesh/inference.cc',
  'mesh/local_interests.cc',
  'mesh/mesh.cc',
  'mesh/peers.cc',
  'mesh/router.cc',
  'mesh/topology.cc',
  'mesh_driver.cc',
  'startup.cc',
  'state_dir.cc',
  link_proto[0],
  dependencies: [
    config,
    edge,
    protobuf,
    json,
    dependency('prometheus-cpp-core', include_type: 'system'),
    dependency('spdlog', include_type: 'system'),
  ],
  # No frame passes through this code, and -O3 would double the time that it takes to build.
  override_options: ['optimization=1'],
)
ctrl = declare_dependency(link_with: ctrl_lib, dependencies: [config, edge, protobuf])
