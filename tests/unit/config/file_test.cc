#include "tests/unit/config/loading.hh"

#include <gmock/gmock.h>

namespace trunkline::gateway::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

std::string secret_line(const std::string& text) {
    return "[general]\ndiscovery_secret_global = " + text;
}

std::string secret(const std::string& text) {
    return load({secret_line(text)}).config.discovery_secret_global;
}

TEST(ConfigFile, SpellingsMeanTheSame) {
    const Config clean = load({.defines = {"agentname=Gw_1", "is_global=true"}}).config;
    for (const char* content : {
             "[general]\nagentname=Gw_1\nis_global=true",
             "[general]\r\nagentname=Gw_1\r\nis_global=true\r\n",
             "[general]\ragentname=Gw_1\ris_global=true\r",
             "\xef\xbb\xbf[general]\nagentname=Gw_1\n\xef\xbb\xbf[general]\nis_global=true\n",
             "[General]\nAgentName=Gw_1\nIS_GLOBAL=True\n",
             " [ general ] \n\n  agentname\t=  Gw_1 \n\t\tis_global : true\t\n",
             "[general]\nagentname=\"Gw_1\" # the \"first\"\nis_global='true';parent\n",
             "# caf\xe9\n[general] ; all\nagentname=Gw_1 # a\n  ;workers=0\nis_global=true\t; b\n",
             "[plugin/0]\njar file=\"a\n[general]\nagentname=Gw_1\nis_global=true\nstate_dir= # no",
         }) {
        const LoadedConfig loaded = load({content});
        EXPECT_TRUE(loaded.config == clean) << content;
        EXPECT_THAT(loaded.warnings, IsEmpty()) << content;
    }
}

TEST(ConfigFile, EmptyFileGivesTheDefaults) {
    EXPECT_TRUE(load({""}).config == load({}).config);
}

TEST(ConfigFile, LongLineIsReadWhole) {
    const std::string longest((1 << 20) - secret_line("").size(), 'x');
    EXPECT_TRUE(secret(longest) == longest);
    EXPECT_THAT(refusal({secret_line(longest + 'x')}), HasSubstr("over 1 MiB"));
}

TEST(ConfigFile, SecretIsNeverCut) {
    EXPECT_EQ(secret("a#b;c=d\"e"), "a#b;c=d\"e");
    EXPECT_EQ(secret("\" a #b ;c \" # comment"), " a #b ;c ");
    EXPECT_EQ(secret("'#a\"b'"), "#a\"b");
    for (const char* text : {"a #b", "a ;b", "#ab", "\"a\"#b\"", "\"a\"b"}) {
        EXPECT_THAT(refusal({secret_line(text)}), HasSubstr("quotes")) << text;
    }
}

TEST(ConfigFile, KeyOutsideGeneralIsReported) {
    EXPECT_THAT(refusal({"workers=2\n[general]"}), HasSubstr(":1: a key needs a [general] line"));
    const auto [config, warnings] = load({"[genral]\nbroker_port=1\nother=1"});
    EXPECT_EQ(config.broker_port, 32010);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(":2: broker_port is ignored under [genral]")));
}

TEST(ConfigFile, RefusalNamesTheCause) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {std::string("\xff\xfe[\0g\0", 6), "UTF-16"},
        {"[general]\nworkers 2\nbroker_port=1", ":2: expected key = value"},
        {"[general\nworkers=2", ":1: expected"},
        {"[general] workers=2\nbroker_port=1", ":1: expected"},
        {"[general]\nregional_peers=a,\n  b:1", ":2: regional_peers cannot be"},
        {"[general]\nstate_dir=\"/a", ":2: state_dir: the closing quote is missing"},
        {"[general]\nstate_dir=/caf\xe9", "not UTF-8"},
        {"[general]\nstate_dir=\u201c/a\u201d", "curly quotes"},
        {"[general]\nworkers\u00a0=2", ":2: the line holds a no-break"},
        {secret_line("a\u200b"), "invisible space"},
    };
    for (const auto& [content, cause] : cases) {
        EXPECT_THAT(refusal({content}), HasSubstr(cause));
    }
}

TEST(ConfigFile, UnreadableFileNamesTheCause) {
    EXPECT_THAT([] { load_config("/", {}, nullptr); },
                ThrowsMessage<ConfigError>("cannot read /: Is a directory"));
    EXPECT_THAT([] { load_config("/nonexistent.ini", {}, nullptr); },
                ThrowsMessage<ConfigError>(HasSubstr("/nonexistent.ini: No such file")));
}

} // namespace
} // namespace trunkline::gateway::test
