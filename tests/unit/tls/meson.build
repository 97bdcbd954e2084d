test(
  'tls',
  executable(
    'tls_test',
    'cipher_test.cc',
    'credentials_test.cc',
    'records_test.cc',
    'session_test.cc',
    dependencies: [tls, openssl, threads, gtest, gmock],
    override_options: ['optimization=0'],
  ),
)

# Apart, because it replaces malloc and must be the first to use OpenSSL.
test(
  'tls_pools',
  executable('tls_pools_test', 'pools_test.cc', dependencies: [tls, openssl, threads, gtest], override_options: ['optimization=0']),
)
