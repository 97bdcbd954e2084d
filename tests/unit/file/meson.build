test(
  'file',
  executable(
    'file_test',
    'transfer_test.cc',
    '../../../cli/output/file_display.cc',
    '../../../cli/output/output.cc',
    dependencies: [client_static, openssl, json, gtest],
    override_options: ['optimization=0'],
  ),
)
