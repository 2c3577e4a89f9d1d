// The cores and the memory that this process may use.
#pragma once

#include <new>
#include <optional>
#include <string>
#include <utility>

namespace elmcore {

// The least of the CPU affinity, the cgroup's quota and OMP_NUM_THREADS.
int usable_cores();

// The tightest limits of this process's cgroup and its ancestors, version 1 or 2. The bytes are
// those that are left. `root` stands for "/".
struct CgroupLimits {
  std::optional<double> cores;
  std::optional<double> bytes;
};
CgroupLimits cgroup_limits(const std::string& root = "");

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// "1.5 GiB"
std::string format_bytes(double bytes);

// Throws OutOfMemory, saying that `what` needs `bytes`, unless that many are available.
// Linux grants allocations that it cannot back and kills the process later, so ask first.
void require_memory(double bytes, const std::string& what);

// Asks for huge pages under a large untouched allocation, which spares the TLB.
void advise_huge_pages(void* data, std::size_t bytes);

}  // namespace elmcore
