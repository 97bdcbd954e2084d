session_lib = static_library(
  'session',
  'session/client_session.cc', 'session/local_session.cc', 'session/outbox.cc', 'session/text.cc',
  dependencies: dataplane,
)

gateway_lib = static_library(
  'gateway',
  'admin/actions.cc', 'admin/admin.cc', 'admin/http_server.cc', 'admin/login.cc',
  'admin/metrics.cc',
  'admin/status_collector.cc', 'admin/status_json.cc', 'admin/status_remote.cc',
  'admin/status_sight.cc', 'admin/topology_json.cc', 'admin/worker_monitor.cc',
  'clients/calls.cc', 'clients/clients.cc', 'clients/local_client.cc', 'clients/tenants.cc',
  'config/config.cc', 'config/cores.cc', 'config/credentials.cc', 'config/given_values.cc',
  'config/ini_file.cc', 'config/keys.cc', 'config/source.cc', 'config/syntax.cc',
  'config/unknown_key.cc',
  'dpdk_ports.cc', 'gateway.cc',
  'lifecycle/drain.cc', 'lifecycle/drainer.cc', 'lifecycle/reloader.cc',
  'lifecycle/service_manager.cc',
  'startup.cc',
  'state/saved_file.cc', 'state/state_dir.cc',
  'store/store_actions.cc', 'store/store_admin.cc', 'store/store_thread.cc',
  dependencies: [
    ctrl,
    json,
    dependency('inih', include_type: 'system'),
    dependency('libsystemd', include_type: 'system'),
    dependency('prometheus-cpp-core', include_type: 'system'),
  ],
  override_options: off_the_fast_path,
)
gateway = declare_dependency(link_with: [gateway_lib, session_lib], dependencies: ctrl)
