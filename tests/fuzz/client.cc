// Input: a digit that chooses a second reader, and then records. The client library's reader of
// sockets must find the same ones in it as its reader of rings does, or as the control core's.
// After a 2 comes a gateway's address instead.

#include "client/session/inbox.hh"
#include "client/transport/dial.hh"
#include "client/transport/rings.hh"
#include "ctrl/net/connection.hh"
#include "tests/fuzz/socket_pair.hh"
#include "tests/unit/protocols/memory_stream.hh"

#include <fcntl.h>

namespace trunkline::fuzz {
namespace {

using Records = std::vector<std::string>;

std::string whole_record(const wire::RecordHeader& header, Bytes body) {
    require(body.size() == header.body_bytes);
    return std::string(text_of(object_bytes(header))).append(text_of(body));
}

Records records_from_socket(std::string_view input) {
    Records records;
    gateway::MemoryStream stream;
    wire::RecordReader reader;
    for (const std::string_view piece : cut(input)) {
        for (stream.unread = bytes_of(piece); reader.read_from(stream);) {
            while (const auto record = reader.next()) {
                records.push_back(whole_record(record->header, record->body));
            }
        }
    }
    return records;
}

/// The records are held to the end, as a program may hold a message.
Records records_from_rings(std::string_view input) {
    constexpr auto way = wire::RingFile::Way::to_client;
    const wire::RingFile file = wire::RingFile::create(0);
    const Mapping ring = file.map(way);
    wire::RingWriter writer(file.cursors(way), file.ring_bytes());
    auto [own, gateways] = socket_pair();
    SocketStream socket(std::move(own), 1);
    client::Rings rings({Descriptor(::fcntl(file.fd(), F_DUPFD_CLOEXEC, 0)), file.ring_bytes()},
                        socket);
    std::vector<wire::Record> held;
    for (const std::string_view piece : cut_in_three(input)) {
        for (Bytes rest = bytes_of(piece); !rest.empty() && !rings.is_broken();) {
            require(writer.room() > 0);
            writer.advance(move_bytes(rest, {ring.data() + writer.offset(), writer.room()}));
            writer.publish();
            while (rings.read()) {
                while (auto record = rings.next_record()) {
                    held.push_back(std::move(*record));
                }
            }
        }
    }
    Records records;
    for (const wire::Record& record : held) {
        records.push_back(whole_record(record.header, record.body));
    }
    return records;
}

Records records_from_control_core(std::string_view input) {
    auto [own, clients] = socket_pair();
    require(::send(clients.get(), input.data(), input.size(), MSG_DONTWAIT) == std::ssize(input));
    clients = {};
    Records records;
    Loop loop;
    const auto connection =
        std::make_shared<ctrl::Connection>(Socket{std::move(own)}, nullptr, tls::Role{});
    connection->attach(
        loop, wire::control_record_bytes_max,
        {.on_record = [&](const wire::RecordHeader& header,
                          Bytes body) { records.push_back(whole_record(header, body)); },
         .on_end = [&](const std::string& /*reason*/) { loop.stop(); }});
    loop.run();
    return records;
}

/// As a program that has subscription 1 would. True if it got a message.
bool receive_all(const Records& records) {
    client::Inbox inbox(mib);
    inbox.add(1, {"t"});
    bool has_message = false;
    for (const std::string& record : records) {
        const std::vector<std::byte> bytes = alone(record);
        if (!inbox.accept(wire::Record::at(bytes.data(), nullptr))) {
            return false;
        }
        try {
            while (const std::optional<client::Event> event = inbox.pop()) {
                if (const auto* message = std::get_if<client::Message>(&*event)) {
                    has_message = true;
                    require(record.find(message->topic()) != record.npos &&
                            record.find(message->text()) != record.npos);
                    require(message->trail().empty() || !message->properties().empty());
                }
            }
        } catch (const client::Error& error) {
            require(error.code() == client::ErrorCode::refused);
        }
    }
    return has_message;
}

/// Nothing is dialled. With no TLS files, an address that is well formed gets as far as those.
bool read_gateway_address(std::string_view text) {
    try {
        client::Dialler::all_in({.address = std::string(text)});
    } catch (const std::invalid_argument&) {
        return false;
    } catch (const client::Error& error) {
        require(error.code() == client::ErrorCode::bad_credentials);
    }
    return true;
}

} // namespace

bool client(std::string_view input) {
    const unsigned reader = take_digit(input, 3);
    if (reader == 2) {
        return read_gateway_address(input);
    }
    input = input.substr(0, 100 * kib); // A socket takes this much at once.
    const Records records = records_from_socket(input);
    require(records ==
            (reader == 0 ? records_from_rings(input) : records_from_control_core(input)));
    return receive_all(records);
}

} // namespace trunkline::fuzz
