#pragma once

#include "base/address.hh"

namespace trunkline::nic::dpdk {

inline IpAddress ip_of(std::string_view text) {
    return IpAddress::parse(text).value();
}

} // namespace trunkline::nic::dpdk
