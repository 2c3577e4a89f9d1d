#include "platform/resources.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <string_view>
#include <thread>
#include <vector>

#if defined(_WIN32)
#include <windows.h>
#else
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#endif
#if defined(__linux__)
#include <sched.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace elmcore {
namespace {

constexpr double kMiB = 1024.0 * 1024.0;

// The leading positive numbers of a file. "max" and -1 both mean no limit.
std::vector<double> read_limits(const std::string& path) {
  std::vector<double> numbers;
  std::ifstream file(path);
  for (double number; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

// The number after this word in a file of such pairs.
std::optional<double> read_field(const std::string& path, std::string_view name) {
  std::ifstream file(path);
  double number = 0;
  for (std::string word; file >> word;) {
    if (word == name && file >> number) return number;
  }
  return std::nullopt;
}

void tighten(std::optional<double>& limit, double value) {
  limit = std::min(limit.value_or(value), value);
}

void read_cgroup(const std::string& folder, CgroupLimits& limits) {
  const auto max = read_limits(folder + "/cpu.max");
  if (max.size() == 2) tighten(limits.cores, max[0] / max[1]);
  const auto quota = read_limits(folder + "/cpu.cfs_quota_us");
  const auto period = read_limits(folder + "/cpu.cfs_period_us");
  if (!quota.empty() && !period.empty()) tighten(limits.cores, quota[0] / period[0]);
  // Cached files count against the limit too, but the system drops them first.
  const auto used = [&](const char* name) {
    return read_field(folder + "/memory.stat", name).value_or(0);
  };
  for (const char* name : {"/memory.max", "/memory.high"}) {
    for (double bytes : read_limits(folder + name))
      tighten(limits.bytes, bytes - used("anon") - used("shmem"));
  }
  for (double bytes : read_limits(folder + "/memory.limit_in_bytes"))
    tighten(limits.bytes, bytes - used("total_rss") - used("total_shmem"));
}

double available_memory() {
#if defined(_WIN32)
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(status.ullAvailPhys);
#else
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
#if defined(__APPLE__)
  int percent = 0;  // that is free or can be freed, as `memory_pressure` shows it
  std::size_t size = sizeof percent;
  if (sysctlbyname("kern.memorystatus_level", &percent, &size, nullptr, 0) == 0 && percent > 0)
    bytes *= percent / 100.0;
#endif
  if (const auto kibibytes = read_field("/proc/meminfo", "MemAvailable:"))
    bytes = *kibibytes * 1024;
  for (const auto& [resource, usage] :
       {std::pair(RLIMIT_AS, "VmSize:"), {RLIMIT_DATA, "VmData:"}}) {
    rlimit cap{};
    if (getrlimit(resource, &cap) != 0 || cap.rlim_cur == RLIM_INFINITY) continue;
    const double used = 1024 * read_field("/proc/self/status", usage).value_or(0);
    bytes = std::min(bytes, static_cast<double>(cap.rlim_cur) - used);
  }
  return std::max(0.0, std::min(bytes, cgroup_limits().bytes.value_or(bytes)));
#endif
}

}  // namespace

CgroupLimits cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // id:controllers:path
    const auto first = line.find(':');
    const auto second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const auto mount = root + "/sys/fs/cgroup/" + line.substr(first + 1, second - first - 1);
    auto path = line.substr(second + 1);
    for (auto end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      read_cgroup(mount + path, limits);
    }
  }
  return limits;
}

int usable_cores() {
  double cores = std::thread::hardware_concurrency();
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  cores = std::min(cores, std::ceil(cgroup_limits().cores.value_or(cores)));
#endif
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {  // NOLINT(concurrency-mt-unsafe)
    const long wanted = std::strtol(text, nullptr, 10);
    if (wanted > 0) cores = std::min(cores, static_cast<double>(wanted));
  }
  return std::max(1, static_cast<int>(cores));
}

std::string format_bytes(double bytes) {
  const char* unit = "MiB";
  double amount = bytes / kMiB;
  for (const char* larger : {"GiB", "TiB", "PiB"}) {
    if (amount < 1024) break;
    amount /= 1024;
    unit = larger;
  }
  char text[64];
  (void)std::snprintf(text, sizeof text, "%.1f %s", amount, unit);
  return text;
}

void require_memory(double bytes, const std::string& what) {
  if (bytes < 64 * kMiB) return;  // reading the limits would cost more than a small job does
  const double available = available_memory();
  if (bytes > available) {
    throw OutOfMemory(what + " needs " + format_bytes(bytes) + " of memory, but only " +
                      format_bytes(available) + " is available");
  }
}

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr std::uintptr_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;
  const auto skipped = -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  madvise(static_cast<char*>(data) + skipped, (bytes - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

}  // namespace elmcore
