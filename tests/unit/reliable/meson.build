test(
  'reliable',
  executable(
    'reliable_test',
    '../allocations.cc',
    'congestion_test.cc',
    'garbage_test.cc',
    'network.cc',
    'parts_test.cc',
    'path_test.cc',
    'stream_test.cc',
    dependencies: [reliable, gtest],
    override_options: ['optimization=1'],
  ),
  timeout: 120,
)
