# DPDK's headers and flags (-march, -include) stay inside this library.
libdpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')

dpdk_port_lib = static_library(
  'dpdk_port',
  'buffer_pool.cc', 'build.cc', 'checksum.cc', 'device.cc', 'device_name.cc', 'device_plan.cc',
  'eal.cc', 'egress.cc', 'hand_off.cc', 'lane.cc', 'memif_keeper.cc', 'memif_socket.cc',
  'monitor.cc', 'neighbours.cc', 'parse.cc', 'port.cc', 'raw_port.cc', 'sender.cc', 'settings.cc',
  'udp_sender.cc', 'worker_queue.cc',
  dependencies: [libdpdk, reliable, threads, wire],
)
dpdk_port = declare_dependency(link_with: dpdk_port_lib, dependencies: [reliable, threads, wire])
