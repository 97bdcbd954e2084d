#include "tls/record_reader.hh"

#include "tls/failure.hh"

#include <boost/endian/conversion.hpp>

#include <algorithm>

namespace trunkline::tls {
namespace {

/// In a row, within one read. More would only keep the thread from its other work.
constexpr unsigned records_without_data_max = 32;

constexpr std::string_view breaks_the_rules = "the peer sent a TLS record that is not allowed";

Bytes without_padding(Bytes plaintext) {
    while (!plaintext.empty() && plaintext.back() == std::byte{0}) {
        plaintext = plaintext.first(plaintext.size() - 1);
    }
    return plaintext;
}

} // namespace

std::size_t RecordReader::read(BufferedStream& below, MutableBytes into) {
    std::size_t total = move_bytes(unread_, into);
    for (unsigned without_data = 0; total < into.size() && failure_.empty();) {
        const Bytes arrived = assembled_bytes_ == 0 ? below.peek() : Bytes{};
        const std::optional<std::size_t> size = size_of_record(arrived);
        const bool is_whole = size && *size <= arrived.size();
        const Bytes record = is_whole ? arrived.first(*size) : assemble(below);
        if (record.empty()) {
            break;
        }
        const std::size_t count = open(record, into.subspan(total));
        if (is_whole) {
            below.skip(record.size());
        }
        total += count;
        without_data = count > 0 ? 0 : without_data + 1;
        if (without_data > records_without_data_max) {
            fail(Alert::unexpected_message, "the peer sends TLS records that hold no data");
        }
    }
    return total;
}

/// Nothing if the header is incomplete or wrong.
std::optional<std::size_t> RecordReader::size_of_record(Bytes start) {
    if (start.size() < record_header_bytes) {
        return std::nullopt;
    }
    const std::size_t size =
        record_header_bytes + boost::endian::load_big_u16(cipher::octets(start) + 3);
    if (load<Content>(start.data()) != Content::data) {
        fail(Alert::unexpected_message, not_tls);
    } else if (size > sealed_bytes_max) {
        fail(Alert::record_overflow, "the peer sent a TLS record that is too long");
    } else if (size < sealing_bytes) {
        fail(Alert::bad_record_mac, record_damaged);
    }
    return failure_.empty() ? std::optional(size) : std::nullopt;
}

/// Empty until the record is complete.
Bytes RecordReader::assemble(ByteStream& below) {
    while (true) {
        const auto size = size_of_record(Bytes(buffer_).first(assembled_bytes_));
        if (size == assembled_bytes_) {
            return Bytes(buffer_).first(std::exchange(assembled_bytes_, 0));
        }
        const MutableBytes missing = MutableBytes(buffer_)
                                         .first(size.value_or(record_header_bytes))
                                         .subspan(assembled_bytes_);
        const std::size_t count = failure_.empty() ? below.read(missing) : 0;
        if (count == 0) {
            return {};
        }
        assembled_bytes_ += count;
    }
}

/// Returns how much data it put in `into`. The rest is left in `unread_`.
std::size_t RecordReader::open(Bytes record, MutableBytes into) {
    const Bytes sealed = record.subspan(record_header_bytes, record.size() - sealing_bytes + 1);
    // The type, at least, goes to our buffer. That keeps its offset, as the record may be there.
    const std::size_t direct_bytes = std::min(into.size(), sealed.size() - 1);
    std::byte* const own = buffer_.data() + record_header_bytes;
    const std::array<cipher::Piece, 2> pieces{{{sealed.first(direct_bytes), into.data()},
                                               {sealed.subspan(direct_bytes), own + direct_bytes}}};
    if (!key_.open(sequence_++, record.first(record_header_bytes), pieces,
                   sealed.data() + sealed.size())) {
        fail(Alert::bad_record_mac, record_damaged);
        return 0;
    }
    const bool is_in_message = message_header_bytes_ > 0;
    if (load<Content>(own + sealed.size() - 1) == Content::data && !is_in_message) [[likely]] {
        unread_ = {own + direct_bytes, sealed.size() - 1 - direct_bytes};
        return direct_bytes;
    }

    store(own, Bytes(into).first(direct_bytes));
    const Bytes plaintext = without_padding({own, sealed.size()});
    const Content type = plaintext.empty() ? Content{} : load<Content>(&plaintext.back());
    const Bytes content = plaintext.first(std::max<std::size_t>(plaintext.size(), 1) - 1);
    if (type == Content::handshake && !content.empty()) {
        on_handshake(content);
    } else if (type == Content::alert && !is_in_message) {
        on_alert(content);
    } else if (type == Content::data && !is_in_message) {
        unread_ = content;
        return move_bytes(unread_, into);
    } else {
        fail(Alert::unexpected_message, breaks_the_rules);
    }
    return 0;
}

void RecordReader::on_alert(Bytes alert) {
    if (alert.size() != 2) {
        fail(Alert::decode_error, breaks_the_rules);
    } else if (const auto what = load<Alert>(&alert[1]); what == Alert::close_notify) {
        failure_ = closed_by_peer;
    } else if (what != Alert::user_canceled) { // A close_notify follows that one.
        failure_ = explain_alert(static_cast<int>(what));
    }
}

/// Tickets are skipped, since no session is resumed.
void RecordReader::on_handshake(Bytes messages) {
    while (!messages.empty() && failure_.empty()) {
        if (message_header_bytes_ < message_header_.size()) {
            message_header_bytes_ +=
                move_bytes(messages, MutableBytes(message_header_).subspan(message_header_bytes_));
            message_bytes_left_ = boost::endian::load_big_u24(cipher::octets(message_header_) + 1);
            continue;
        }
        const auto type = load<HandshakeType>(message_header_.data());
        if (type == HandshakeType::new_session_ticket && role_ == Role::dialler) {
            const std::size_t count = std::min(messages.size(), message_bytes_left_);
            messages = messages.subspan(count);
            message_bytes_left_ -= count;
            message_header_bytes_ = message_bytes_left_ > 0 ? message_header_bytes_ : 0;
        } else if (type != HandshakeType::key_update || message_bytes_left_ != 1 ||
                   messages.size() != 1) { // What follows a key update is under the new key.
            fail(Alert::unexpected_message, breaks_the_rules);
        } else if (messages[0] > std::byte{1}) {
            fail(Alert::illegal_parameter, breaks_the_rules);
        } else {
            is_rekey_requested_ = is_rekey_requested_ || messages[0] == std::byte{1};
            key_.succeed(key_);
            sequence_ = 0;
            message_header_bytes_ = 0;
            return;
        }
    }
}

void RecordReader::fail(Alert alert, std::string_view reason) {
    if (failure_.empty()) {
        failure_ = reason;
        alert_ = alert;
    }
}

} // namespace trunkline::tls
