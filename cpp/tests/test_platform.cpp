#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "check.hpp"
#include "elmcore/kernels/cpu.hpp"
#include "elmcore/kernels/resources.hpp"
#include "elmcore/kernels/threads.hpp"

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

TEST(pool_runs_each_task_once_when_nested_and_shared) {
  const int usual = thread_count();
  set_thread_count(4);
  std::atomic<Index> sum{0};
  const auto add_up = [&] {
    for (int round = 0; round < 300; ++round) {
      parallel_for(10, [&](Index i) { parallel_for(10, [&](Index j) { sum += 10 * i + j; }); });
    }
  };
  std::thread other(add_up);
  add_up();
  other.join();
  set_thread_count(usual);
  CHECK(sum == 600 * 4950);
}

TEST(pool_passes_exceptions_on) {
  CHECK(throws<std::domain_error>([] {
    parallel_for(100, [](Index i) {
      if (i == 57) throw std::domain_error("");
    });
  }));
}
