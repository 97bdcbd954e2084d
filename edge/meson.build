edge_lib = static_library('edge', 'native/client_connection.cc', 'native/frame_gate.cc', dependencies: dataplane)
edge = declare_dependency(link_with: edge_lib, dependencies: dataplane)
