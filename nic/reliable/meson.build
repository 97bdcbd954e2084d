reliable_lib = static_library(
  'reliable',
  'ack_tracker.cc', 'bbr.cc', 'chunk_store.cc', 'connection.cc', 'loss_detector.cc',
  'loss_limit.cc', 'mtu_prober.cc', 'packet.cc', 'path_model.cc', 'path_validator.cc',
  'receive_buffer.cc', 'receive_window.cc', 'rtt.cc', 'sealing.cc', 'send_buffer.cc', 'sender.cc',
  dependencies: [cipher, wire],
)
reliable = declare_dependency(link_with: reliable_lib, dependencies: [cipher, wire])
