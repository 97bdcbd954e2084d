test(
  'dpdk',
  executable(
    'dpdk_test',
    'device_plan_test.cc',
    'neighbours_test.cc',
    'packet_test.cc',
    'schedule_test.cc',
    'settings_test.cc',
    'stall_detector_test.cc',
    dependencies: [dpdk_port, libdpdk, gtest, gmock],
    override_options: ['optimization=0'],
  ),
)

dpdk_peer = executable(
  'dpdk_peer',
  'peer.cc',
  dependencies: [dpdk_port, json],
  override_options: off_the_fast_path,
)
test(
  'dpdk_memif',
  executable(
    'dpdk_memif_test',
    'memif_test.cc',
    dependencies: [wire, gtest, gmock, json],
    override_options: ['optimization=0'],
  ),
  env: {'DPDK_PEER': dpdk_peer.full_path()},
  depends: dpdk_peer,
  timeout: 180,
)
