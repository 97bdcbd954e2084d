#include "cli/doctor/commands.hh"
#include "cli/doctor/judges.hh"
#include "cli/doctor/setup.hh"
#include "cli/doctor/survey.hh"
#include "nic/dpdk/drivers.hh"

#include <gmock/gmock.h>
#include <linux/capability.h>

#include <fstream>

namespace trunkline::checkup {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
namespace fs = std::filesystem;

/// Two sockets of four cores with two threads each, and a NIC on the second, all set up rightly.
/// The tests spoil its files one at a time.
class MadeUpHost : public testing::Test {
protected:
    void SetUp() override {
        write("proc/cpuinfo", "vendor_id\t: GenuineIntel\nflags\t\t: fpu vmx");
        write("proc/cmdline", "root=/dev/sda1 quiet");
        write("proc/sys/kernel/osrelease", "6.1.0-18-amd64");
        write(system + "cpu/online", "0-15");
        write(system + "cpu/isolated", "6-7");
        for (unsigned core = 0; core < 16; ++core) {
            write(system + "cpu/cpu" + std::to_string(core) + "/topology/core_cpus_list",
                  std::to_string(core % 8) + ',' + std::to_string(core % 8 + 8));
        }
        write(system + "node/node0/cpulist", "0-3,8-11");
        write(system + "node/node1/cpulist", "4-7,12-15");
        set_pages(0, 2048, 0, 0);
        set_pages(1, 2048, 128, 128);
        add_to_group("0000:3b:00.0", "0x020000", "vfio-pci");
        add_to_group("0000:3a:00.0", "0x060400", "pcieport");
        write(nic + "numa_node", "1");
        write("dev/vfio/12", "");
        write("dev/vfio/vfio", "");
        install_driver("i40e", R"("pci_ids": [[32902, 5490, 65535, 65535], [5555, 5490]])");
        install_driver("memif", R"("params": "")");
        install_driver("af_xdp", R"("params": "")");

        facts.file = "/etc/my gateway.ini";
        facts.config.workers = 2;
        facts.config.worker_cores = {6, 7};
        facts.config.clients_max = 1024;
        facts.process = {999, 0, UINT64_MAX, {0, 1, 2, 3, 4, 5, 6, 7}};
        facts.dpdk_memory_bytes = 200 * mib;
    }
    void TearDown() override { fs::remove_all(root); }

    void write(const std::string& path, const std::string& line) const {
        fs::create_directories((root / path).parent_path());
        std::ofstream(root / path) << line << '\n';
    }
    void link(const std::string& path, const std::string& target) const {
        fs::create_directories((root / path).parent_path());
        fs::remove(root / path);
        fs::create_symlink(root / target, root / path);
    }
    void install_driver(const std::string& name, const std::string& more) const {
        write(std::string(nic::dpdk::driver_folder().substr(1)) + "/librte_net_" + name + ".so.1.0",
              R"(PMD_INFO_STRING= {"name": "net_)" + name + "\", " + more + '}');
    }
    void become_cloud_machine() const {
        write("proc/cpuinfo", "vendor_id\t: GenuineIntel\nflags\t\t: fpu hypervisor");
        fs::remove(root / nic / "iommu_group");
        link(nic + "driver", "i40e");
    }
    std::string setup() try {
        complaints();
        std::string script;
        for (const std::string& line : plan_setup(facts)) {
            script.append(line).append("\n");
        }
        return script;
    } catch (const std::runtime_error& error) {
        return std::string("refused: ") + error.what();
    }
    void set_pages(int node, int page_kib, int total, int free) const {
        const std::string pool = system + "node/node" + std::to_string(node) +
                                 "/hugepages/hugepages-" + std::to_string(page_kib) + "kB/";
        write(pool + "nr_hugepages", std::to_string(total));
        write(pool + "free_hugepages", std::to_string(free));
    }
    void add_to_group(const std::string& address, const char* kind, const char* driver) const {
        const std::string device = "sys/bus/pci/devices/" + address;
        write(device + "/vendor", "0x8086");
        write(device + "/device", "0x1572");
        write(device + "/class", kind);
        link(device + "/driver", std::string("sys/bus/pci/drivers/") + driver);
        link(device + "/iommu_group", "sys/kernel/iommu_groups/12");
        link("sys/kernel/iommu_groups/12/devices/" + address, device);
    }

    /// All that is not ok, as "level check: message", each with its remedy.
    std::string complaints() {
        facts.machine = survey_machine(root);
        facts.ports = {survey_port(root, port)};
        Findings findings;
        judge_all(facts, findings);
        std::string text;
        for (const Finding& finding : findings) {
            if (finding.level != Level::ok) {
                text.append(finding.level == Level::failure ? "failure " : "warning ");
                text.append(finding.check).append(": ").append(finding.message).append("\n");
                for (const std::string& command : finding.remedy) {
                    text.append(command).append("\n");
                }
            }
        }
        return text;
    }
    void expect(std::initializer_list<const char*> parts) {
        const std::string text = complaints();
        for (const char* part : parts) {
            EXPECT_THAT(text, HasSubstr(part));
        }
    }

    const fs::path root = fs::temp_directory_path() / ("host-" + std::to_string(::getpid()));
    const std::string system = "sys/devices/system/";
    const std::string nic = "sys/bus/pci/devices/0000:3b:00.0/";
    nic::dpdk::Settings port{.device = "0000:3b:00.0"};
    Facts facts;
};

TEST_F(MadeUpHost, IsFineHoweverItsNicIsSpelt) {
    EXPECT_EQ(complaints(), "");
    port.device = "3B:00.0,some=option";
    EXPECT_EQ(complaints(), "");
}

TEST_F(MadeUpHost, HugePagesCountOnlyOnTheNicsNode) {
    set_pages(0, 2048, 512, 512);
    set_pages(1, 2048, 10, 4);
    expect({"failure huge_pages", "w /sys/devices/system/node/node1/hugepages/"
                                  "hugepages-2048kB/nr_hugepages - - - - 106'"});
    set_pages(1, 2048, 128, 4);
    expect({"failure huge_pages", "- - - - 224'"});
    facts.is_running = true;
    EXPECT_EQ(complaints(), "");
    facts.is_running = false;
    set_pages(1, 1048576, 1, 1);
    EXPECT_EQ(complaints(), "");
}

TEST_F(MadeUpHost, HugePagesAreNeededOnlyWhereTheyAreUsed) {
    set_pages(1, 2048, 0, 0);
    port.device = "net_memif0";
    EXPECT_EQ(complaints(), "");
    facts.config.dpdk_huge_pages = true;
    expect({"failure huge_pages"});
    fs::remove_all(root / system / "node");
    expect({"this kernel offers none", "set dpdk_huge_pages = false"});
    write("sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "0");
    expect({"w /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages - - - - 100"});
}

TEST_F(MadeUpHost, TheRemedyForNoIommuDependsOnTheMachine) {
    fs::remove(root / nic / "iommu_group");
    expect({"failure iommu", "intel_iommu=on iommu=pt", "update-grub"});
    write("proc/cmdline", "quiet intel_iommu=on");
    expect({"--firmware-setup"});
    write("proc/cmdline", "quiet");
    write("proc/cpuinfo", "vendor_id\t: AuthenticAMD");
    expect({"--firmware-setup"});
    EXPECT_THAT(setup(), HasSubstr("refused: 0000:3b:00.0 is behind no IOMMU"));
}

TEST_F(MadeUpHost, ACloudMachineUsesTheUioDriverThatCanTakeTheNic) {
    become_cloud_machine();
    expect({"warning iommu", "DPDK needs igb_uio", "dpdk-kmods-dkms", "failure rights",
            "AmbientCapabilities=CAP_SYS_ADMIN "});
    write(nic + "config", std::string(64, '\1'));
    expect({"DPDK needs uio_pci_generic"});
    link(nic + "driver", "uio_pci_generic");
    write(nic + "uio/uio3/name", "");
    facts.process.capabilities = 1U << CAP_SYS_ADMIN;
    expect({"lacks: access to /dev/uio3\n", "ReadWritePaths=/sys/devices"});
    write("dev/uio3", "");
    EXPECT_THAT(complaints(), Not(HasSubstr("failure")));
}

TEST_F(MadeUpHost, AzuresDeviceGoesByItsUuid) {
    port.device = "000D3A6E-4548-000d-3a6e-4548000d3a6e";
    const std::string device = "sys/bus/vmbus/devices/000d3a6e-4548-000d-3a6e-4548000d3a6e/";
    write(device + "class_id", "{f8615163-df3e-46c5-913f-f2d2f965ed0e}");
    link(device + "driver", "hv_netvsc");
    expect({"librte-net-netvsc", "DPDK needs uio_hv_generic", "/sys/bus/vmbus/drivers_probe"});
}

TEST_F(MadeUpHost, DpdksDriverMustBeInstalled) {
    write(nic + "device", "0x10fb");
    expect({"failure driver: no installed driver", nic::dpdk::package_of("net-ixgbe").c_str()});
    EXPECT_THAT(setup(), HasSubstr("apt-get install -y librte-net-e1000-"));
}

TEST_F(MadeUpHost, AnE810NeedsItsFirmware) {
    write(nic + "device", "0x1592");
    install_driver("ice", R"("pci_ids": [[32902, 5522, 65535, 65535]])");
    expect({"failure driver", "ice.pkg", "firmware-misc-nonfree"});
    write("lib/firmware/intel/ice/ddp/ice.pkg", "");
    EXPECT_EQ(complaints(), "");
}

TEST_F(MadeUpHost, SetupAddsNoPagesTwiceAndNamesIsolatedCores) {
    set_pages(1, 2048, 128, 4);
    EXPECT_THAT(setup(), testing::AllOf(HasSubstr("- - - - 128'"), HasSubstr("CPUAffinity=0-15"),
                                        HasSubstr("char-vfio"), Not(HasSubstr("Capabilit"))));
}

TEST_F(MadeUpHost, ANicThatTheKernelUsesIsNeverTaken) {
    link(nic + "driver", "i40e");
    write(nic + "net/eth9/flags", "0x1003");
    EXPECT_THAT(setup(), HasSubstr("driver_override"));
    link(nic + "net/eth9/master", "bond0");
    EXPECT_THAT(setup(), HasSubstr("refused: 0000:3b:00.0 is the kernel's eth9"));
    EXPECT_THAT(complaints(), Not(HasSubstr("driver_override")));
}

TEST_F(MadeUpHost, TheGroupMustBeWhollyFreeAndOpenToTheUser) {
    add_to_group("0000:3b:00.1", "0x020000", "ixgbe");
    fs::remove(root / "dev/vfio/12");
    expect({"failure iommu", "0000:3b:00.1/driver/unbind\n", "access to /dev/vfio/12\n",
            "OWNER=\"trunkline\""});
    write("sys/kernel/iommu_groups/12/name", "vfio-noiommu");
    expect({"warning iommu", "/dev/vfio/noiommu-12\n"});
}

TEST_F(MadeUpHost, TheDriverMustSuitTheNic) {
    link(nic + "driver", "i40e");
    expect({"failure driver", "bound to i40e", R"(ATTR{driver_override}="vfio-pci")"});
    link(nic + "driver", "uio_pci_generic");
    expect({"warning iommu", "failure rights"});

    write(nic + "vendor", "0x15b3");
    expect({"--bind=mlx5_core", "AmbientCapabilities=CAP_NET_ADMIN CAP_NET_RAW"});
    link(nic + "driver", "mlx5_core");
    fs::remove(root / nic / "iommu_group");
    facts.process.capabilities = 1U << CAP_NET_ADMIN | 1U << CAP_NET_RAW;
    EXPECT_EQ(complaints(), "");
}

TEST_F(MadeUpHost, ADiskIsNeverOfferedToVfio) {
    write(nic + "class", "0x010802");
    link(nic + "driver", "nvme");
    expect({"no network device"});
    EXPECT_THAT(complaints(), Not(HasSubstr("driver_override")));
    port.device = "0000:af:00.0";
    expect({"not in this host"});
}

TEST_F(MadeUpHost, AnInterfaceMustBeUpWideEnoughAndWhollyBound) {
    port = {.device = "net_af_xdp0,iface=e$(x)", .mtu = 3000};
    expect({"there is no interface e$(x)"});
    write("sys/class/net/e$(x)/flags", "0x1002");
    write("sys/class/net/e$(x)/mtu", "1500");
    write("sys/class/net/e$(x)/queues/rx-0/rps_cpus", "0");
    write("sys/class/net/e$(x)/queues/rx-1/rps_cpus", "0");
    expect(
        {"dev 'e$(x)' up\n", "dev 'e$(x)' mtu 3000\n", "-L 'e$(x)' combined 1 ", "CAP_SYS_ADMIN"});
    EXPECT_THAT(setup(), HasSubstr("refused: a udev rule cannot hold"));

    write("sys/class/net/e$(x)/flags", "0x1003");
    port = {.device = "net_af_xdp0,iface=e$(x),queue_count=2"};
    facts.process.capabilities = UINT64_MAX;
    EXPECT_EQ(complaints(), "");
}

TEST_F(MadeUpHost, WorkersNeedWholeIsolatedCoresNearTheNic) {
    write(system + "cpu/isolated", "3,7");
    expect({"may run on 6.", "isolcpus=3,6-7 nohz_full=3,6-7 irqaffinity=0-2,4-5,8-15"});
    facts.config.worker_cores = {7, 15};
    expect({"share a physical core", "may not use 15", "CPUAffinity=0-7,15"});
    facts.config.worker_cores = {3, 7};
    EXPECT_EQ(complaints(), "warning numa: dpdk_device is on node 1, and the workers on 3 are not\n"
                            "sudoedit '/etc/my gateway.ini'  # set worker_cores = 14-15\n");
    write(nic + "numa_node", "-1");
    EXPECT_EQ(complaints(), "");
}

TEST_F(MadeUpHost, MemlockCoversWhatVfioPins) {
    facts.process.memlock_bytes = 8 * mib;
    expect({"failure memlock", "205 MiB", "LimitMEMLOCK=infinity"});
    facts.process.memlock_bytes = 512 * mib;
    EXPECT_EQ(complaints(), "");
    set_pages(1, 1048576, 1, 1);
    expect({"1029 MiB"});
    facts.process.capabilities = 1U << CAP_IPC_LOCK;
    EXPECT_EQ(complaints(), "");

    port.device = "net_memif0";
    facts.process = {999, 0, 64 * kib, facts.process.cores};
    expect({"warning memlock", "5 MiB"});
}

TEST_F(MadeUpHost, TheRemedyForIoUringDependsOnTheCause) {
    facts.io_uring_error = "cannot set up io_uring";
    write("proc/sys/kernel/osrelease", "6.12.9");
    write("proc/sys/kernel/io_uring_disabled", "2");
    expect({"failure io_uring", "sysctl kernel.io_uring_disabled=0"});
    write("proc/sys/kernel/osrelease", "5.10.0-28-amd64");
    expect({"linux-image"});
}

TEST_F(MadeUpHost, CertificatesAreRenewedInTime) {
    Certificates& certificates = facts.certificates.emplace(
        Certificates{{"ca.pem"}, {"gw.pem"}, {"-gw.key"}, "", {"east", "o'neil", "acme", true}});
    certificates.ca_expiry = certificates.expiry = facts.now + 31 * 24h;
    EXPECT_EQ(complaints(), "");
    certificates.expiry = facts.now + 29 * 24h;
    certificates.key.is_public = true;
    expect({"warning certificates: gw.pem is valid for 29 more days", "chmod o= ./-gw.key\n",
            R"(--region=east --agent='o'\''neil' --tenant=acme --gateway --force)"});
    certificates.ca_expiry = facts.now - 1s;
    expect({"warning certificates: ca.pem"});
    certificates.trust_error = "expired";
    expect({"failure certificates: ca.pem"});
    certificates.load_error = "cannot read";
    certificates.cert.is_forbidden = true;
    expect({"sudo chown 999 gw.pem\n"});
}

TEST(ShellWord, ComesBackFromBashAsItWas) {
    for (const std::string text :
         {"", "plain", "a b", "it's", "$(echo x) `echo y` $HOME !1 *", "a\\n\"b", "~", "#x",
          "line\nbreak's\\", "\x1b[31m", "z\xc3\xbcrich", "\xff"}) {
        const std::string word = shell_word(text);
        EXPECT_TRUE(std::ranges::all_of(word, [](char c) { return c >= ' ' && c <= '~'; })) << word;
        const std::string command = "bash -c " + shell_word("printf [%s] " + word);
        std::array<char, 128> echoed{};
        FILE* bash = ::popen(command.c_str(), "r");
        const std::size_t size = std::fread(echoed.data(), 1, echoed.size(), bash);
        ::pclose(bash);
        EXPECT_EQ(std::string(echoed.data(), size), '[' + text + ']');
    }
}

} // namespace
} // namespace trunkline::checkup
