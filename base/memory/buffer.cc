#include "base/memory/buffer.hh"

#include <cassert>

namespace trunkline {

void reclaim_chain(Buffer* head) {
    do {
        Buffer* next = head->next.detach();
        assert(head->references == 0 && (next == nullptr || next->references > 0));
        head->owner->reclaim(*head);
        head = next;
    } while (head != nullptr && --head->references == 0);
}

} // namespace trunkline
