// The thread pool. It is rebuilt after fork(), where OpenMP would hang.
#pragma once

#include <algorithm>
#include <functional>
#include <shared_mutex>

#include "simd/numbers.hpp"

namespace elmcore {

// usable_cores(), unless set otherwise.
int thread_count();
void set_thread_count(int count);

namespace detail {
void run_tasks(Index count, const std::function<void(Index)>& task);
}

// Runs task(0) ... task(count - 1), and rethrows the first exception. Inside a task, or while
// another thread has the pool, the caller runs them all itself.
//
// Split work by its size, never by thread_count(), wherever the split affects rounding:
// results must not depend on the number of threads.
template <class Task>
void parallel_for(Index count, const Task& task) {
  detail::run_tasks(count,
                    std::cref(task));  // a std::function holds a reference without allocating
}

// From within a task, has the thread that started the tasks run `errand`, and waits for it. That
// thread may hold a lock which the errand needs, as h5py's is held during its visits.
void on_starting_thread(const std::function<void()>& errand);

// fork() waits while one of these is held, so that the child never gets a state that is half
// changed. Hold it briefly, and across no checkpoint.
[[nodiscard]] std::shared_lock<std::shared_mutex> hold_off_fork();
// How many forks lie between the first process and this one. A lock of an earlier one is stale.
int fork_depth();

// Runs task(first, count) over [0, size), in pieces large enough to be worth a thread, given
// that one item touches about `item_cost` numbers.
template <class Task>
void parallel_ranges(Index size, Index item_cost, const Task& task) {
  const Index step = ceil_div(Index{1} << 16, std::max<Index>(item_cost, 1));
  parallel_for(ceil_div(size, step),
               [&](Index i) { task(i * step, std::min(step, size - i * step)); });
}

}  // namespace elmcore
