shared_module('count_allocations', 'count_allocations.cc')
shared_module('mock_resolver', 'mock_resolver.cc')
