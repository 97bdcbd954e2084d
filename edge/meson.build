edge_needs = [
  dataplane,
  openssl,
  dependency('zlib'),
  meson.get_compiler('cpp').find_library('wslay', has_headers: 'wslay/wslay.h'),
]

# No frame passes through these, and their libraries are slow to optimise.
edge_setup_lib = static_library(
  'edge_setup',
  'common/flat_json.cc',
  'websocket/upgrade.cc',
  'wsapi/packing.cc',
  'wsapi/request.cc',
  'wsapi/stream_terms.cc',
  cpp_args: hardening,
  dependencies: [edge_needs, json],
  override_options: ['optimization=1'],
)

edge_lib = static_library(
  'edge',
  'common/conversation.cc',
  'common/draft.cc',
  'common/feeds.cc',
  'common/outbox.cc',
  'common/receipts.cc',
  'common/text.cc',
  'common/transport.cc',
  'feed/inbound_feed.cc',
  'feed/outbound_feed.cc',
  'native/client_connection.cc',
  'native/frame_gate.cc',
  'native/leave_taking.cc',
  'native/ring_stream.cc',
  'openwire/bridge.cc',
  'openwire/client.cc',
  'openwire/codec.cc',
  'openwire/inflater.cc',
  'openwire/message.cc',
  'openwire/parser.cc',
  'openwire/party.cc',
  'openwire/primitives.cc',
  'stomp/client.cc',
  'stomp/message.cc',
  'stomp/parser.cc',
  'stomp/writer.cc',
  'tunnel/backlog.cc',
  'tunnel/circuit.cc',
  'tunnel/connection.cc',
  'tunnel/hub.cc',
  'websocket/reader.cc',
  'wsapi/api_socket.cc',
  'wsapi/message.cc',
  'wsapi/socket.cc',
  'wsapi/stream.cc',
  dependencies: edge_needs,
)
edge = declare_dependency(link_with: [edge_lib, edge_setup_lib], dependencies: edge_needs)

subdir('query')
