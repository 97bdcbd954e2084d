#pragma once

// Each adds its findings, or none if the settings do not need what it checks. They read no file.

#include "cli/doctor/facts.hh"
#include "cli/doctor/finding.hh"

namespace trunkline::checkup {

void judge_io_uring(const Facts& facts, Findings& findings);
void judge_folders(const Facts& facts, Findings& findings);
void judge_listeners(const Facts& facts, Findings& findings);
void judge_memlock(const Facts& facts, Findings& findings);
void judge_huge_pages(const Facts& facts, Findings& findings);
void judge_devices(const Facts& facts, Findings& findings);
void judge_cores(const Facts& facts, Findings& findings);
void judge_numa(const Facts& facts, Findings& findings);
void judge_certificates(const Facts& facts, Findings& findings);
void judge_peers(const Facts& facts, Findings& findings);

inline void judge_all(const Facts& facts, Findings& findings) {
    for (const auto judge :
         {judge_io_uring, judge_folders, judge_listeners, judge_memlock, judge_huge_pages,
          judge_devices, judge_cores, judge_numa, judge_certificates, judge_peers}) {
        judge(facts, findings);
    }
}

} // namespace trunkline::checkup
