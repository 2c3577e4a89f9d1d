#include "platform/threads.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <future>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "platform/monitor.hpp"
#include "platform/resources.hpp"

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

class Pool;
thread_local Pool* served_pool = nullptr;  // by this thread, as a helper

class Job {
 public:
  Job(Index count, const std::function<void(Index)>& task) : count_(count), task_(task) {}

  template <class Between>
  void work(const Between& between_tasks) noexcept {
    try {
      for (Index i = next_++; i < count_; i = next_++) {
        task_(i);
        between_tasks();
      }
    } catch (...) {
      fail();
    }
  }

  // A helper's long task ends at a checkpoint once another has failed, as on Ctrl-C.
  void help() noexcept {
    const Monitor monitor([this](const char*, double) {
      if (failed_) throw std::exception();
    });
    work([] {});
  }

  // For the starting thread, while it waits for helpers.
  void supervise() noexcept {
    try {
      if (!failed_) checkpoint();
    } catch (...) {
      fail();
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void fail() noexcept {
    next_ = count_;
    if (!failed_.exchange(true)) error_ = std::current_exception();
  }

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
    job.work([&] {
      run_errands();
      checkpoint();
    });
    {
      std::lock_guard<std::mutex> lock(mutex_);
      seats_ = 0;
    }
    const auto news = [&] { return working_ == 0 || has_errands_; };
    for (bool all_left = false; !all_left; run_errands()) {
      spin_briefly_until(news);
      std::unique_lock<std::mutex> lock(mutex_);
      done_.wait_for(lock, std::chrono::milliseconds(50), news);
      all_left = working_ == 0;
      lock.unlock();
      if (!all_left) job.supervise();
    }
    taken_ = false;
    return true;
  }

  void send(const std::function<void()>& errand) {
    std::packaged_task<void()> task(std::cref(errand));
    std::future<void> done = task.get_future();
    {
      std::lock_guard<std::mutex> lock(mutex_);
      errands_.push_back(std::move(task));
      has_errands_ = true;
    }
    done_.notify_one();
    done.get();
  }

 private:
  void run_errands() {
    if (!has_errands_) return;
    std::unique_lock<std::mutex> lock(mutex_);
    auto errands = std::exchange(errands_, {});
    has_errands_ = false;
    lock.unlock();
    for (auto& errand : errands) errand();
  }

  void grow(int helpers) {
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // The process is out of threads. Those that it has do the job.
    }
  }

  [[noreturn]] void serve() {
    served_pool = this;
    const auto seat_free = [&] { return seats_ > 0; };
    for (;;) {
      spin_briefly_until(seat_free);
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, seat_free);
      --seats_;
      ++working_;
      Job* job = job_;
      lock.unlock();
      job->help();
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
  std::vector<std::packaged_task<void()>> errands_;
  std::atomic<bool> has_errands_{false};
};

// Never destroyed: its threads outlive static destructors. A forked child has none of those
// threads, and perhaps a locked mutex, so it abandons the pool for a new one.
// NOLINTBEGIN(bugprone-throwing-static-initialization): a later start could race with fork
Pool* pool = new Pool;
auto* fork_gate = new std::shared_mutex;
int forks = 0;
#if !defined(_WIN32)
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { fork_gate->lock(); }, [] { fork_gate->unlock(); },
                   [] {
                     pool = new Pool;
                     fork_gate = new std::shared_mutex;
                     ++forks;
                   });
#endif
// NOLINTEND(bugprone-throwing-static-initialization)

std::atomic<int> threads{0};

}  // namespace

int thread_count() {
  if (threads == 0) threads = usable_cores();
  return threads;
}

void set_thread_count(int count) { threads = std::max(count, 1); }

void on_starting_thread(const std::function<void()>& errand) {
  served_pool ? served_pool->send(errand) : errand();
}

std::shared_lock<std::shared_mutex> hold_off_fork() { return std::shared_lock(*fork_gate); }

int fork_depth() { return forks; }

void detail::run_tasks(Index count, const std::function<void(Index)>& task) {
  Job job(count, task);
  const int helpers = static_cast<int>(std::min<Index>(thread_count(), count)) - 1;
  if (helpers < 1 || !pool->try_run(job, helpers)) job.work(checkpoint);
  job.rethrow();
}

}  // namespace elmcore
