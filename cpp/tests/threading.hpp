// For the tests whose names start with "threads", which also run under TSan.
#pragma once

#include <future>

#include "platform/threads.hpp"

// More than most test machines have, so that tasks interleave.
class FourThreads {
 public:
  FourThreads() { elmcore::set_thread_count(4); }
  FourThreads(const FourThreads&) = delete;
  ~FourThreads() { elmcore::set_thread_count(usual_); }

 private:
  int usual_ = elmcore::thread_count();
};

// Runs `work` on two threads at once, and passes on what it throws.
template <class Work>
void twice_at_once(const Work& work) {
  auto other = std::async(std::launch::async, work);
  work();
  other.get();
}
