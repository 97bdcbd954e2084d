test(
  'query',
  executable('query_test', 'query_test.cc', dependencies: [modules, gtest], override_options: ['optimization=0']),
  timeout: 120,
)
