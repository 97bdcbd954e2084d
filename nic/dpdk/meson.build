# DPDK's headers and flags (-march, -include) stay inside this library.
libdpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
libbpf = dependency('libbpf', version: '>=1.0', include_type: 'system')

dpdk_port_lib = static_library(
  'dpdk_port',
  # The first ten are compiled as one unit, and every packet passes through them.
  'build.cc', 'checksum.cc', 'egress.cc', 'hand_off.cc', 'lane.cc', 'neighbours.cc', 'parse.cc',
  'sender.cc', 'worker_queue.cc', 'worker_queue_link.cc',
  'buffer_pool.cc', 'device.cc', 'device_errors.cc', 'device_keeper.cc', 'device_name.cc',
  'device_plan.cc', 'drivers.cc', 'eal.cc', 'events.cc', 'flow_isolation.cc', 'kernel_interface.cc',
  'memif_keeper.cc', 'memif_regions.cc', 'memif_socket.cc', 'monitor.cc', 'port.cc',
  'queue_proof.cc', 'quirks.cc', 'raw_port.cc', 'settings.cc', 'udp_sender.cc',
  cpp_args: '-DALLOW_EXPERIMENTAL_API', # For hot-plug events.
  dependencies: [libdpdk, libbpf, reliable, threads, wire],
)
dpdk_port = declare_dependency(link_with: dpdk_port_lib, dependencies: [reliable, threads, wire])
