// Giving up the GIL, and taking it.
//
// Once Python is shutting down, it ends any other thread that asks for the GIL by unwinding its
// stack, which aborts the process in a destructor or in the pool. So such a thread sleeps until the
// process ends instead, as it does by itself from Python 3.14 on.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <exception>
#include <optional>
#include <thread>
#include <type_traits>

namespace elmcore::bindings {

template <class Work>
void parking_at_shutdown(const Work& work) {
  struct Guard {
    bool ended = true;
    ~Guard() {
      while (ended) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  try {
    work();
  } catch (const std::exception&) {  // the unwinding is none
    guard.ended = false;
    throw;
  }
  guard.ended = false;
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  // Were it noexcept, the unwinding could abort before it reaches the guard.
  // NOLINTNEXTLINE(bugprone-unsafe-to-allow-exceptions)
  ~ReleasedGil() noexcept(false) {
    parking_at_shutdown([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <class Work>
auto with_gil(const Work& work) {
  using Result = decltype(work());
  PyGILState_STATE state{};
  parking_at_shutdown([&] { state = PyGILState_Ensure(); });
  const struct Release {
    PyGILState_STATE state;
    ~Release() { PyGILState_Release(state); }
  } release{state};
  // Python code gives up the GIL now and then, and asks for it again.
  if constexpr (std::is_void_v<Result>) {
    parking_at_shutdown(work);
  } else {
    std::optional<Result> result;
    parking_at_shutdown([&] { result = work(); });
    return std::move(*result);
  }
}

}  // namespace elmcore::bindings
