#pragma once

namespace trunkline::perf {

/// How long a cache line takes from one of the rig's cores to the other, or 0 with only one. A
/// hypervisor may move virtual cores apart at any time, and everything in shared memory feels it.
double core_delay_ns();

} // namespace trunkline::perf
