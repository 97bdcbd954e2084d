test(
  'wire',
  executable('wire_test', 'frame_test.cc', dependencies: [wire, gtest], override_options: ['optimization=0']),
)
