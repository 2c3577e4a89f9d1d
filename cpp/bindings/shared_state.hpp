// A core object that Python's threads share.
#pragma once

#include <mutex>
#include <utility>

#include "common.hpp"
#include "platform/threads.hpp"

namespace elmcore::bindings {

template <class State>
class Shared {
 public:
  explicit Shared(State state) : state_(std::move(state)) {}

  // The lock is taken without the GIL, which its holder needs for Ctrl-C. It is recursive because
  // a signal handler may read the state.
  template <class Work>
  auto locked(const Work& work, const Progress& progress = {}) {
    std::recursive_mutex& own = mutex();
    return without_gil(progress, [&] {
      const std::lock_guard<std::recursive_mutex> lock(own);
      return work(state_);
    });
  }

  // For work that takes less time than giving up the GIL does.
  template <class Work>
  auto briefly(const Work& work) {
    const std::unique_lock<std::recursive_mutex> lock(mutex(), std::try_to_lock);
    return lock ? work(state_) : locked(work);
  }

  State copy() {
    return locked([](const State& state) { return state; });
  }

 private:
  // After a fork, a thread that the child does not have may hold it.
  std::recursive_mutex& mutex() {
    if (std::exchange(forks_, fork_depth()) != fork_depth()) new (&mutex_) std::recursive_mutex;
    return mutex_;
  }

  std::recursive_mutex mutex_;
  int forks_ = fork_depth();
  State state_;
};

}  // namespace elmcore::bindings
