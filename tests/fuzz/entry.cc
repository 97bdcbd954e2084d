#include "tests/fuzz/targets.hh"

#include <cstddef>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    trunkline::fuzz::FUZZ_TARGET({data, size});
    return 0;
}
