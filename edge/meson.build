edge_lib = static_library('edge', 'native/client_connection.cc', dependencies: dataplane)
edge = declare_dependency(link_with: edge_lib, dependencies: dataplane)
