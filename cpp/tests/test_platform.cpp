#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>

#include "check.hpp"
#include "platform/cpu.hpp"
#include "platform/resources.hpp"
#include "platform/threads.hpp"
#include "threading.hpp"

using namespace elmcore;

TEST(an_instruction_set_needs_the_processor_and_the_system) {
  const auto best = [](CpuReport report) { return usable_instruction_sets(report).back(); };
  CHECK(best({~0u, ~0u, 0xe7}) == "avx512");
  CHECK(best({~0u, ~0u, 0x07}) == "avx2");  // the system does not save the wide registers
  CHECK(best({~0u, ~0u, 0x03}) == "baseline");
  CHECK(best({~0u, ~(1u << 17), 0xe7}) == "avx2");      // no AVX-512 DQ
  CHECK(best({~(1u << 12), ~0u, 0xe7}) == "baseline");  // no FMA
  CHECK(best({}) == "baseline");
}

CgroupLimits limits_of(const std::vector<std::pair<std::string, std::string>>& files) {
  namespace fs = std::filesystem;
  const fs::path root =
      fs::temp_directory_path() / ("elmcore" + std::to_string(std::random_device()()));
  for (const auto& [name, text] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const CgroupLimits limits = cgroup_limits(root.string());
  fs::remove_all(root);
  return limits;
}

TEST(cgroup_limits_come_from_the_tightest_ancestor) {
  const CgroupLimits two = limits_of({{"proc/self/cgroup", "0::/pod/job\n"},
                                      {"sys/fs/cgroup/pod/job/cpu.max", "max 100000"},
                                      {"sys/fs/cgroup/pod/job/memory.max", "4096"},
                                      {"sys/fs/cgroup/pod/cpu.max", "150000 100000"},
                                      {"sys/fs/cgroup/memory.max", "8192"}});
  CHECK(two.cores == 1.5 && two.bytes == 4096.0);
  const CgroupLimits one = limits_of({{"proc/self/cgroup", "3:cpu,cpuacct:/docker/a\n2:memory:/\n"},
                                      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000"},
                                      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  CHECK(one.cores == 2.0 && !one.bytes);
}

TEST(a_cgroup_has_left_what_its_processes_do_not_hold) {
  CHECK(limits_of({{"proc/self/cgroup", "0::/job\n"},
                   {"sys/fs/cgroup/job/memory.max", "4000"},
                   {"sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 2900\nshmem 200\n"}})
            .bytes == 2800.0);
  CHECK(limits_of({{"proc/self/cgroup", "2:memory:/job\n"},
                   {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4000"},
                   {"sys/fs/cgroup/memory/job/memory.stat", "rss 5\ntotal_rss 1000\n"}})
            .bytes == 3000.0);
}

TEST(threads_run_each_task_once_when_nested_and_shared) {
  const FourThreads four;
  std::atomic<Index> sum{0};
  twice_at_once([&] {
    for (int round = 0; round < 300; ++round) {
      parallel_for(10, [&](Index i) { parallel_for(10, [&](Index j) { sum += 10 * i + j; }); });
    }
  });
  CHECK(sum == 600 * 4950);
}

TEST(threads_pass_exceptions_on) {
  CHECK(throws<std::domain_error>([] {
    parallel_for(100, [](Index i) {
      if (i == 57) throw std::domain_error("");
    });
  }));
}
