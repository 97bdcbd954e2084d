#include "base/memory/buffer.hh"

namespace trunkline {

void reclaim_chain(Buffer* head) {
    do {
        Buffer* next = head->next.detach();
        head->owner->reclaim(*head);
        head = next;
    } while (head != nullptr && --head->references == 0);
}

} // namespace trunkline
