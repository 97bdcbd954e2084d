module_sources += files('module.cc', 'settings.cc')
worker_sources += files('worker/bridge.cc', 'worker/bridge_standby.cc', 'worker/roll_call.cc')
