#include "platform/monitor.hpp"

#include <algorithm>
#include <utility>

namespace elmcore {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kInterval(50);

thread_local Monitor* current = nullptr;

}  // namespace

Monitor::Monitor(Callback callback)
    : callback_(std::move(callback)), outer_(current), last_report_(Clock::now()) {
  current = this;
}

Monitor::~Monitor() { current = outer_; }

void Monitor::report() {
  callback_(stage_, fraction_);
  last_report_ = Clock::now();
}

void checkpoint() {
  if (current && Clock::now() - current->last_report_ >= kInterval) current->report();
}

Stage::Stage(const char* name, double total) : total_(total) {
  if (!current || current->stage_) return;
  current->callback_(name, 0.0);
  monitor_ = current;
  monitor_->stage_ = name;
  monitor_->fraction_ = 0;
}

Stage::~Stage() {
  if (monitor_) monitor_->stage_ = nullptr;
}

void Stage::advance(double units) {
  done_ += units;
  if (monitor_) monitor_->fraction_ = std::min(done_ / total_, 0.999);  // 1 means finished
  checkpoint();
}

void Stage::finish() {
  if (!monitor_) return;
  monitor_->fraction_ = 1;
  monitor_->report();
  std::exchange(monitor_, nullptr)->stage_ = nullptr;
}

}  // namespace elmcore
