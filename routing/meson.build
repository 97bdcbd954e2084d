routing_lib = static_library(
  'routing',
  'auto_tuner.cc', 'latency_meter.cc', 'link_metrics.cc', 'path_table.cc', 'route_computer.cc',
  'route_view.cc', 'spare_finder.cc',
  dependencies: wire,
)
routing = declare_dependency(link_with: routing_lib, dependencies: wire)
