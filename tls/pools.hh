#pragma once

namespace trunkline::tls {

/// OpenSSL allocates for every key update. This makes each thread keep a bounded number of the
/// blocks it frees, so that a session in steady state never reaches malloc.
///
/// Call it first in main. Throws std::logic_error if OpenSSL has allocated already.
void use_thread_local_pools();

/// Fills the calling thread's pool, so that not even its first key update reaches malloc.
/// A worker calls it before its loop.
void stock_thread_local_pool();

} // namespace trunkline::tls
