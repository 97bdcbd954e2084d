#pragma once

#include <string_view>

namespace trunkline::fuzz {

// Each aborts if its input breaks a promise. It returns true if the parser accepted the input, as
// it must every seed.

bool client(std::string_view input);
bool config(std::string_view input);
bool lane(std::string_view input);
bool mesh(std::string_view input);
bool native(std::string_view input);
bool openwire(std::string_view input);
bool packets(std::string_view input);
bool query(std::string_view input);
bool records(std::string_view input);
bool reliable(std::string_view input);
bool requests(std::string_view input);
bool sealing(std::string_view input);
bool selector(std::string_view input);
bool stomp(std::string_view input);
bool segment(std::string_view input);
bool websocket(std::string_view input);

} // namespace trunkline::fuzz
