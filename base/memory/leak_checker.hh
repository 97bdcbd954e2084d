#pragma once

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace trunkline::sanitizers {

/// It is no leak if this object, and what it points to, is still there when the process ends.
inline void allow_at_exit([[maybe_unused]] const void* object) {
#ifdef __SANITIZE_ADDRESS__
    __lsan_ignore_object(object);
#endif
}

} // namespace trunkline::sanitizers
