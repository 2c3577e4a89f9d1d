#include "elmcore/kernels/threads.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include "elmcore/kernels/monitor.hpp"
#include "elmcore/kernels/resources.hpp"

#if !defined(_WIN32)
#include <pthread.h>
#endif

namespace elmcore {
namespace {

// Long enough to bridge the gap between two kernels; short enough not to fight another pool.
constexpr std::chrono::microseconds kSpin(100);

template <class Condition>
void spin_briefly_until(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  while (!condition() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

class Job {
 public:
  Job(Index count, const std::function<void(Index)>& task) : count_(count), task_(task) {}

  void work() noexcept {
    try {
      for (Index i = next_++; i < count_; i = next_++) {
        task_(i);
        checkpoint();
      }
    } catch (...) {
      next_ = count_;
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const Index count_;
  const std::function<void(Index)>& task_;
  std::atomic<Index> next_{0};
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
};

class Pool {
 public:
  // False if the pool is taken; the job is then untouched.
  bool try_run(Job& job, int helpers) {
    if (taken_.exchange(true)) return false;
    grow(helpers);
    {
      std::lock_guard<std::mutex> lock(mutex_);
      job_ = &job;
      seats_ = helpers;
    }
    for (int i = 0; i < helpers; ++i) wake_.notify_one();
    job.work();
    {
      std::lock_guard<std::mutex> lock(mutex_);
      seats_ = 0;
    }
    const auto all_left = [&] { return working_ == 0; };
    spin_briefly_until(all_left);
    std::unique_lock<std::mutex> lock(mutex_);
    done_.wait(lock, all_left);
    taken_ = false;
    return true;
  }

 private:
  void grow(int helpers) {
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // The process is out of threads. Those that it has do the job.
    }
  }

  [[noreturn]] void serve() {
    const auto seat_free = [&] { return seats_ > 0; };
    for (;;) {
      spin_briefly_until(seat_free);
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, seat_free);
      --seats_;
      ++working_;
      Job* job = job_;
      lock.unlock();
      job->work();
      lock.lock();
      seats_ = 0;  // no task is left to join for
      if (--working_ == 0) done_.notify_one();
    }
  }

  std::atomic<bool> taken_{false};
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  Job* job_ = nullptr;
  std::atomic<int> seats_{0}, working_{0};
};

// Never destroyed: its threads outlive static destructors. A forked child has none of those
// threads, and perhaps a locked mutex, so it abandons the pool for a new one.
// NOLINTBEGIN(bugprone-throwing-static-initialization): a later start could race with fork
Pool* pool = new Pool;
#if !defined(_WIN32)
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
// NOLINTEND(bugprone-throwing-static-initialization)

std::atomic<int> threads{0};

}  // namespace

int thread_count() {
  if (threads == 0) threads = usable_cores();
  return threads;
}

void set_thread_count(int count) { threads = std::max(count, 1); }

void detail::run_tasks(Index count, const std::function<void(Index)>& task) {
  Job job(count, task);
  const int helpers = static_cast<int>(std::min<Index>(thread_count(), count)) - 1;
  if (helpers < 1 || !pool->try_run(job, helpers)) job.work();
  job.rethrow();
}

}  // namespace elmcore
