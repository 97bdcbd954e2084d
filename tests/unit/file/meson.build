test(
  'file',
  executable(
    'file_test',
    'transfer_test.cc',
    link_with: cli_parts_lib,
    dependencies: [client_static, openssl, gtest],
    override_options: ['optimization=0'],
  ),
)
