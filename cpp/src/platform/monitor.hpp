// Progress reports and interruption for long work.
#pragma once

#include <chrono>
#include <functional>

namespace elmcore {

// While a Monitor lives, long work started on its thread calls `callback` on that thread:
// about every 50 ms, and when a stage begins or ends. `stage` is null outside any Stage.
// The callback stops the work by throwing.
class Monitor {
 public:
  using Callback = std::function<void(const char* stage, double fraction)>;

  explicit Monitor(Callback callback);
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

 private:
  friend class Stage;
  friend void checkpoint();
  void report();

  Callback callback_;
  Monitor* outer_;
  std::chrono::steady_clock::time_point last_report_;
  const char* stage_ = nullptr;
  double fraction_ = 0;
};

// Gives this thread's Monitor its turn, if one is due. parallel_for calls it between tasks.
void checkpoint();

// A named step of `total` units. Stages inside another one are silent.
class Stage {
 public:
  Stage(const char* name, double total);
  ~Stage();
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  void advance(double units);
  void finish();

 private:
  Monitor* monitor_ = nullptr;
  double total_;
  double done_ = 0;
};

}  // namespace elmcore
