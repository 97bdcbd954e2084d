module_sources += files('module.cc', 'rules.cc', 'settings.cc')
