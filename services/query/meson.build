module_sources += files(
  'actions.cc', 'checked_query.cc',
  'engine/aggregate.cc', 'engine/event_json.cc', 'engine/expression.cc', 'engine/grammar.cc',
  'engine/json_scanner.cc', 'engine/plan_builder.cc', 'engine/query.cc', 'engine/window.cc',
  'module.cc', 'registry.cc', 'running_query.cc', 'settings.cc',
)
