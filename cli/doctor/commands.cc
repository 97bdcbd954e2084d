#include "cli/doctor/commands.hh"

#include "base/text/printable.hh"
#include "base/text/words.hh"

#include <algorithm>

namespace trunkline::checkup {
namespace {

bool is_printable_ascii(unsigned char c) {
    return c >= ' ' && c <= '~';
}

} // namespace

std::string shell_word(std::string_view text) {
    if (text::is_name(text, "%+,-./:=@_")) {
        return std::string(text);
    }
    const bool is_plain = std::ranges::all_of(text, is_printable_ascii);
    std::string word = is_plain ? "'" : "$'";
    for (const unsigned char c : text) {
        if (is_plain && c == '\'') {
            word += R"('\'')";
        } else if (is_plain || (is_printable_ascii(c) && c != '\'' && c != '\\')) {
            word += static_cast<char>(c);
        } else {
            word += hex_escape(c);
        }
    }
    return word + '\'';
}

std::string shell_path(const std::string& path) {
    return shell_word(path.starts_with('-') ? "./" + path : path);
}

std::string write_file(const std::string& path, const std::vector<std::string>& lines) {
    std::string command = R"(printf '%s\n')";
    for (const std::string& line : lines) {
        command.append(" ").append(shell_word(line));
    }
    return command + " | sudo install -Dm644 /dev/stdin " + path;
}

// Some drivers, such as veth, count the two directions apart.
std::string set_queues(const std::string& sudo, const Port& port) {
    const std::string command = sudo + "ethtool -L " + shell_word(*port.device.option("iface"));
    const std::string count = shell_word(port.device.option("queue_count").value_or("1"));
    return command + " combined " + count + " || " + command + " rx " + count + " tx " + count;
}

Commands set_in_service(std::string_view name, const std::vector<std::string>& settings) {
    std::vector<std::string> lines{"[Service]"};
    lines.insert(lines.end(), settings.begin(), settings.end());
    return {
        write_file("/etc/systemd/system/trunkline.service.d/" + std::string(name) + ".conf", lines),
        "sudo systemctl daemon-reload"};
}

Commands add_kernel_arguments(std::string_view name, const std::string& arguments) {
    return {write_file("/etc/default/grub.d/trunkline-" + std::string(name) + ".cfg",
                       {"GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX " + arguments + '"'}),
            "sudo update-grub  # then reboot"};
}

Commands set_key(const std::optional<std::string>& file, const std::string& key,
                 const std::string& value) {
    if (file) {
        return {"sudoedit " + shell_path(*file) + "  # set " + key + " = " + value};
    }
    return {"trunklined " + shell_word("-D" + key + '=' + value) + "  # after your other flags"};
}

} // namespace trunkline::checkup
