#include "gateway/session/outbox.hh"

namespace trunkline::gateway {

void Outbox::add(Recoder text) {
    for (Bytes piece = text.next(); !piece.empty(); piece = text.next()) {
        add(piece);
    }
}

void Outbox::add_body(Body body, Coding coding, std::size_t size) {
    // A coding only ever adds bytes, so one that adds none has nothing to do.
    const Recoder recoder(body, size == body.size() ? Coding::bytes : coding);
    if (size <= copied_body_bytes_max) {
        add(recoder);
    } else {
        large_ = Large{end_, body.buffer(), recoder};
        large_bytes_ = size;
    }
}

void Outbox::prepend(Bytes head) {
    const MutableBytes message = copied();
    extend(head.size());
    std::memmove(message.data() + head.size(), message.data(), message.size());
    store(message.data(), head);
    if (large_bytes_ > 0) {
        large_->at += head.size();
    }
}

std::size_t Outbox::write_to(ByteStream& stream, std::size_t bytes_max) {
    std::size_t total = 0;
    const auto write = [&](Bytes bytes) {
        const std::size_t count = std::min({bytes.size(), stream.writable(), bytes_max - total});
        stream.write(bytes.first(count));
        total += count;
        return count;
    };
    while (!empty()) {
        const std::size_t stop = large_ ? large_->at : end_;
        written_ += write({memory_.data() + written_, stop - written_});
        if (written_ < stop) {
            return total;
        }
        if (!large_) {
            clear();
            return total;
        }
        Bytes& piece = large_->piece;
        piece = piece.empty() ? large_->recoder.next() : piece;
        if (piece.empty()) {
            large_.reset();
        } else if (piece = piece.subspan(write(piece)); !piece.empty()) {
            return total;
        }
    }
    return total;
}

void Outbox::clear() {
    written_ = end_ = 0;
    large_.reset();
}

} // namespace trunkline::gateway
