#include "base/event/log.hh"

#include "base/text/printable.hh"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace trunkline::log {
namespace {

constexpr std::size_t queued_lines_max = 4096;

void write(spdlog::level::level_enum level, std::string_view text) {
    spdlog::logger* logger = spdlog::default_logger_raw();
    if (logger == nullptr || !logger->should_log(level)) {
        return;
    }
    const std::string line = printable(text);
    logger->log(level, spdlog::string_view_t(line));
}

} // namespace

void start(const std::string& level) {
    spdlog::init_thread_pool(queued_lines_max, 1);
    spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("gateway"));
    spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    set_level(level);
}

void set_level(const std::string& level) {
    spdlog::set_level(spdlog::level::from_str(level));
}

void finish() {
    spdlog::shutdown();
}

void debug(std::string_view text) {
    write(spdlog::level::debug, text);
}

void info(std::string_view text) {
    write(spdlog::level::info, text);
}

void warn(std::string_view text) {
    write(spdlog::level::warn, text);
}

void error(std::string_view text) {
    write(spdlog::level::err, text);
}

} // namespace trunkline::log
