test(
  'reliable',
  executable(
    'reliable_test',
    'congestion_test.cc',
    'cubic_flow.cc',
    'garbage_test.cc',
    'network.cc',
    'parts_test.cc',
    'path_test.cc',
    'sealing_test.cc',
    'stream_test.cc',
    link_whole: allocations_lib,
    dependencies: [reliable, gtest],
    override_options: ['optimization=1'],
  ),
  timeout: 120,
)
