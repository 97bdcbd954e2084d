test(
  'routing',
  executable(
    'routing_test',
    'graph_test.cc',
    'link_test.cc',
    'path_table_test.cc',
    'spare_finder_test.cc',
    dependencies: [routing, gtest],
    override_options: ['optimization=0'],
  ),
)
