shared_module('count_allocations', 'count_allocations.cc')
executable('soak-client', 'soak/client.cc', dependencies: [client_static, pktgen])
shared_module('mock_resolver', 'mock_resolver.cc')
