test(
  'client',
  executable(
    'client_test',
    'client_test.cc',
    'command_line_test.cc',
    'control_test.cc',
    'files_test.cc',
    'progress_test.cc',
    'reconnect_test.cc',
    'rings_test.cc',
    'scripted_gateway.cc',
    dependencies: [client, tls, threads, gtest, gmock],
    override_options: ['optimization=0'],
  ),
  env: {'TRUNKLINE': trunkline.full_path(), 'TRUNKLINED': trunklined.full_path()},
  depends: [trunkline, trunklined],
  timeout: 120,
)
