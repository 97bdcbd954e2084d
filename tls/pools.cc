#include "tls/pools.hh"

#include "base/bytes.hh"
#include "base/memory/sanitizers.hh"

#include <openssl/crypto.h>
#include <openssl/err.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

namespace trunkline::tls {
namespace {

/// Blocks come in powers of two.
constexpr std::size_t block_bytes_min = 32;
constexpr std::size_t block_bytes_max = 32 * kib;
constexpr std::size_t shelf_count = std::bit_width(block_bytes_max / block_bytes_min);

/// At each end of a block. All sessions come from one heap, and go to different workers.
using LineGuard = std::array<std::byte, cache_line_bytes - alignof(std::max_align_t)>;

/// Comes before the bytes that OpenSSL sees.
struct alignas(std::max_align_t) Block {
    LineGuard guard;
    std::size_t capacity;
    Block* next;
};

/// The free blocks of one size.
struct Shelf {
    Block* top = nullptr;
    std::size_t count = 0;
};

/// Has no destructor, because OpenSSL frees a thread's state after C++ has destroyed its objects.
struct Pool {
    std::array<Shelf, shelf_count> shelves;
    bool is_closed = false;
};
constinit thread_local Pool pool;

struct PoolCloser {
    ~PoolCloser() {
        pool.is_closed = true;
        for (Shelf& shelf : pool.shelves) {
            while (Block* block = shelf.top) {
                shelf.top = block->next;
                std::free(block);
            }
        }
    }
};

Shelf& shelf_for(std::size_t capacity) {
    return pool.shelves[std::bit_width((capacity - 1) / block_bytes_min)];
}

/// A thread may free what others allocated, so without a limit its pool would grow for ever.
std::size_t blocks_kept_max(std::size_t capacity) {
    return std::min<std::size_t>(256 * kib / capacity, 128);
}

Block* new_block(std::size_t capacity) {
    if (capacity > PTRDIFF_MAX) {
        return nullptr;
    }
    auto* block = static_cast<Block*>(std::malloc(sizeof(Block) + capacity + sizeof(LineGuard)));
    if (block != nullptr) {
        block->capacity = capacity;
    }
    return block;
}

void put_block(Block* block) {
    thread_local const PoolCloser closer;
    if (block->capacity > block_bytes_max || pool.is_closed ||
        shelf_for(block->capacity).count == blocks_kept_max(block->capacity)) {
        std::free(block);
        return;
    }
    Shelf& shelf = shelf_for(block->capacity);
    block->next = shelf.top;
    shelf.top = block;
    ++shelf.count;
    sanitizers::poison(block + 1, block->capacity);
}

Block* take_block(std::size_t size) {
    if (size > block_bytes_max) {
        return new_block(size);
    }
    const std::size_t capacity = std::bit_ceil(std::max(size, block_bytes_min));
    Shelf& shelf = shelf_for(capacity);
    Block* block = shelf.top;
    if (block == nullptr) {
        return new_block(capacity);
    }
    shelf.top = block->next;
    --shelf.count;
    sanitizers::unpoison(block + 1, capacity);
    return block;
}

Block* block_of(void* memory) {
    return static_cast<Block*>(memory) - 1;
}

void* allocate(std::size_t size, const char* /*file*/, int /*line*/) {
    Block* block = take_block(size);
    return block != nullptr ? block + 1 : nullptr;
}

void release(void* memory, const char* /*file*/, int /*line*/) {
    if (memory != nullptr) {
        put_block(block_of(memory));
    }
}

void* reallocate(void* memory, std::size_t size, const char* file, int line) {
    if (memory == nullptr) {
        return allocate(size, file, line);
    }
    if (size == 0) {
        release(memory, file, line);
        return nullptr;
    }
    const std::size_t capacity = block_of(memory)->capacity;
    if (size <= capacity) {
        return memory;
    }
    void* larger = allocate(size, file, line);
    if (larger != nullptr) {
        std::memcpy(larger, memory, capacity);
        release(memory, file, line);
    }
    return larger;
}

} // namespace

void use_thread_local_pools() {
    if (CRYPTO_set_mem_functions(allocate, reallocate, release) != 1) {
        throw std::logic_error("TLS memory pools must be set up before OpenSSL is first used");
    }
}

void stock_thread_local_pool() {
    ERR_clear_error(); // Creates this thread's error queue.
    for (std::size_t capacity = block_bytes_min; capacity <= block_bytes_max; capacity *= 2) {
        // Half full leaves room for what other threads allocated.
        while (shelf_for(capacity).count < blocks_kept_max(capacity) / 2) {
            Block* block = new_block(capacity);
            if (block == nullptr) {
                throw std::bad_alloc();
            }
            put_block(block);
        }
    }
}

} // namespace trunkline::tls
