simulator = static_library(
  'simulator',
  'clients.cc',
  'disk.cc',
  'gateway.cc',
  'link.cc',
  'network.cc',
  'world.cc',
  dependencies: [modules, gtest, sqlite],
  override_options: ['optimization=1'],
)
test(
  'sim',
  executable(
    'sim_test',
    'bystanders_test.cc',
    'calls_test.cc',
    'faults_test.cc',
    'isolation_test.cc',
    'load_test.cc',
    'outages_test.cc',
    'routes_test.cc',
    link_with: simulator,
    dependencies: [modules, gtest],
    override_options: ['optimization=0'],
  ),
  timeout: 900,
  priority: 1,
)
