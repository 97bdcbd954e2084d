simulator = static_library(
  'simulator',
  'clients.cc',
  'consumer.cc',
  'disk.cc',
  'gateway.cc',
  'link.cc',
  'network.cc',
  'world.cc',
  dependencies: [modules, gtest, sqlite],
  override_options: ['optimization=1'],
)
sim_test = executable(
  'sim_test',
  'bystanders_test.cc',
  'calls_test.cc',
  'faults_test.cc',
  'hedging_test.cc',
  'isolation_test.cc',
  'load_test.cc',
  'outages_test.cc',
  'queues_test.cc',
  'routes_test.cc',
  'thin_links_test.cc',
  link_with: simulator,
  dependencies: [modules, gtest],
  override_options: ['optimization=0'],
)
# In one piece it would keep one core busy long after the other suites have ended.
foreach shard : ['0', '1']
  test(
    'sim_' + shard,
    sim_test,
    suite: 'sim',
    env: {'GTEST_TOTAL_SHARDS': '2', 'GTEST_SHARD_INDEX': shard},
    timeout: 900,
    priority: 1,
  )
endforeach
