test(
  'wire',
  executable('wire_test', 'buffer_test.cc', 'frame_test.cc', dependencies: [wire, gtest], override_options: ['optimization=0']),
)
