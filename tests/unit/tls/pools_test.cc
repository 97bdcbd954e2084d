#include "tests/unit/tls/fixtures.hh"
#include "tls/pools.hh"

#include <gtest/gtest.h>
#include <malloc.h>
#include <openssl/crypto.h>

#include <thread>

namespace {
thread_local std::size_t allocations = 0;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// The sanitizer has replaced malloc already.
extern "C" {
std::size_t __sanitizer_get_current_allocated_bytes();

void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) {
    ++allocations;
}
}

static std::size_t heap_bytes() {
    return __sanitizer_get_current_allocated_bytes();
}
#else
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t nmemb, std::size_t size);

void* malloc(std::size_t size) noexcept {
    ++allocations;
    return __libc_malloc(size);
}

void* calloc(std::size_t nmemb, std::size_t size) noexcept {
    ++allocations;
    return __libc_calloc(nmemb, size);
}
}

static std::size_t heap_bytes() {
    return ::mallinfo2().uordblks;
}
#endif

namespace trunkline::tls {
namespace {

TEST(Pools, KeepAWorkerFromMallocFromItsFirstRecordOn) {
    const TestAuthority authority;
    SessionPair pair(authority.gateway("a"), authority.gateway("b"));
    ASSERT_TRUE(pair.shake_hands());
    pair.dialler.rekey_every(10);
    std::vector<std::byte> buffer(32 * kib);

    std::thread([&] {
        stock_thread_local_pool();
        const std::size_t before = allocations;
        ASSERT_GT(before, 0U) << "malloc is not being counted";
        std::size_t missing = 0;
        for (std::size_t size = 1; size < buffer.size(); size += 97) {
            for (auto [from, to] : {std::pair{&pair.dialler, &pair.acceptor},
                                    std::pair{&pair.acceptor, &pair.dialler}}) {
                from->write(Bytes(buffer).first(size));
                from->flush();
                missing += size - to->read(buffer);
            }
        }
        EXPECT_EQ(allocations - before, 0U);
        EXPECT_EQ(missing, 0U);
    }).join();
    EXPECT_GT(pair.dialler.key_updates().get(), 40U);
    EXPECT_EQ(pair.acceptor.key_updates().get(), 1U);
}

TEST(Pools, KeepLittleOfWhatOtherThreadsAllocated) {
    std::vector<void*> blocks(2000);
    const std::size_t before = heap_bytes();
    std::thread([&] { std::ranges::generate(blocks, [] { return OPENSSL_malloc(8000); }); }).join();
    EXPECT_GT(heap_bytes(), before + 15 * mib);
    for (void* block : blocks) {
        OPENSSL_free(block);
    }
    EXPECT_LT(heap_bytes(), before + mib);
}

TEST(Pools, EmptyWhenTheirThreadEnds) {
    const std::size_t before = heap_bytes();
    for (int i = 0; i < 20; ++i) {
        std::thread(stock_thread_local_pool).join();
    }
    EXPECT_LT(heap_bytes(), before + 256 * kib);
}

TEST(Pools, KeepTheContentsOfABlockThatGrows) {
    char* text = OPENSSL_strdup("kept");
    for (const std::size_t size : {20, 1000, 100000, 10}) {
        text = static_cast<char*>(OPENSSL_realloc(text, size));
        text[size - 1] = 'x';
        EXPECT_STREQ(text, "kept");
    }
    OPENSSL_free(text);
}

} // namespace
} // namespace trunkline::tls

int main(int argc, char** argv) {
    trunkline::tls::use_thread_local_pools();
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
