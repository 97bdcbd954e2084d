hyperscan = dependency('libhs', include_type: 'system')
# PEGTL is headers alone, and has no pkg-config file.
meson.get_compiler('cpp').has_header('tao/pegtl.hpp', required: true)

selector_lib = static_library(
  'selector',
  'filter.cc', 'filter_index.cc', 'filter_set.cc', 'grammar.cc', 'hyperscan.cc', 'interpreter.cc',
  'like.cc', 'number_literal.cc', 'program_builder.cc', 'range_index.cc', 'term_chooser.cc',
  'term_index.cc', 'value.cc', 'diagnosis.cc',
  dependencies: [wire, hyperscan],
)
selector = declare_dependency(link_with: selector_lib, dependencies: wire)
