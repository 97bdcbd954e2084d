module_sources += files('explanation.cc', 'module.cc', 'similarity.cc', 'walk.cc')
