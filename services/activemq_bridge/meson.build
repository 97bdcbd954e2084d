module_sources += files('module.cc')
worker_sources += files('worker/bridge.cc')
