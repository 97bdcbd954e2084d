query_lib = static_library(
  'query',
  'aggregate.cc',
  'event_json.cc',
  'expression.cc',
  'grammar.cc',
  'plan_builder.cc',
  'query.cc',
  'value.cc',
  'window.cc',
  cpp_args: hardening,
  dependencies: [wire, json],
  # No worker runs this code, and -O3 would double the time that it takes to build.
  override_options: ['optimization=1'],
)
query = declare_dependency(link_with: query_lib, dependencies: wire)
