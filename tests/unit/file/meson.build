test(
  'file',
  executable(
    'file_test',
    'transfer_test.cc',
    objects: cli_lib.extract_objects(
      'file/display.cc',
      'file/hasher.cc',
      'file/intake.cc',
      'file/protocol.cc',
      'file/receiver.cc',
      'file/sender.cc',
      'output.cc',
      'text.cc',
    ),
    dependencies: [wire, openssl, gtest],
    override_options: ['optimization=0'],
  ),
)
