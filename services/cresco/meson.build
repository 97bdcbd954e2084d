module_sources += files('module.cc')
