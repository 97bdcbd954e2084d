test(
  'file',
  executable(
    'file_test',
    'transfer_test.cc',
    link_with: cli_parts_lib,
    dependencies: [wire, openssl, gtest],
    override_options: ['optimization=0'],
  ),
)
