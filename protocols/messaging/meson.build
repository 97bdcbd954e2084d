module_sources += files('listener.cc', 'port.cc', 'protocol_sniffer.cc')
worker_sources += files('worker/consumers.cc', 'worker/frame_builder.cc', 'worker/receipts.cc')
