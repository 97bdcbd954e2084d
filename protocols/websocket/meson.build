module_sources += files('upgrade.cc')
worker_sources += files('worker/reader.cc')
module_needs += meson.get_compiler('cpp').find_library('wslay', has_headers: 'wslay/wslay.h')
