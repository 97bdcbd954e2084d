test(
  'tls',
  executable(
    'tls_test',
    'session_test.cc',
    dependencies: [tls, openssl, threads, gtest, gmock],
    override_options: ['optimization=0'],
  ),
)
