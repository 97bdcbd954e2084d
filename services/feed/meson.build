module_sources += files('module.cc', 'settings.cc')
worker_sources += files('worker/inbound_feed.cc', 'worker/outbound_feed.cc')
