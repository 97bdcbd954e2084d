sqlite = dependency('sqlite3')

store_lib = static_library(
  'store',
  'catalogue.cc', 'folder.cc', 'holder.cc', 'log.cc', 'record.cc', 'store.cc', 'store_read.cc',
  'store_upkeep.cc', 'store_write.cc',
  dependencies: [wire, sqlite, dependency('libisal', include_type: 'system')],
  override_options: moderately_optimized,
)
store = declare_dependency(link_with: store_lib, dependencies: wire)
