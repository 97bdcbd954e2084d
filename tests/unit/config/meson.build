test(
  'config',
  executable(
    'config_test',
    'config_test.cc',
    'cores_test.cc',
    'feed_test.cc',
    'file_test.cc',
    dependencies: [modules, gtest, gmock],
    override_options: ['optimization=0'],
  ),
  env: {'CONFIGURATION_MD': meson.project_source_root() / 'docs/configuration.md'},
)
