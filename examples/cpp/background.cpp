// background ROWS: learns a sensor that wakes up, a row every 200 microseconds, and leaves the slow
// work to another thread. It prints the error on the last tenth, and the longest stalls.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <elmcore/elmcore.hpp>
#include <future>
#include <iostream>
#include <random>
#include <thread>

using Clock = std::chrono::steady_clock;

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const long rows = std::stol(argv[1]);
  elmcore_set_threads(1);  // so that a job leaves a core to the updates
  elmcore::Learner learner(4, 1);
  learner.defer();
  std::future<elmcore::Job> running;

  std::mt19937 bits(0);
  std::normal_distribution<double> bell;
  std::vector<double> x(4), y(1);
  double squares = 0;
  Clock::duration longest_update{}, longest_handover{};
  for (long row = 0; row < rows; ++row) {
    for (double& value : x) value = (row < rows / 5 ? 0.01 : 1) * bell(bits);
    y[0] = std::sin(x[0]) + x[1] + 0.01 * bell(bits);
    double guess = 0;
    if (learner.scores(x, &guess) == ELMCORE_OK && row >= rows - rows / 10)
      squares += (guess - y[0]) * (guess - y[0]);

    const Clock::time_point start = Clock::now();
    learner.update(x, y);
    const Clock::time_point updated = Clock::now();
    if (running.valid() && running.wait_for(Clock::duration{}) == std::future_status::ready) {
      elmcore::Job done = running.get();
      learner.finish(done);
    } else if (!running.valid() && learner.rows_until_due() == 0) {
      running = std::async(std::launch::async, [job = learner.job()]() mutable {
        job.run();
        return std::move(job);
      });
    }
    longest_update = std::max(longest_update, updated - start);
    longest_handover = std::max(longest_handover, Clock::now() - updated);
    std::this_thread::sleep_until(start + std::chrono::microseconds(200));
  }
  const auto milliseconds = [](Clock::duration time) {
    return std::chrono::duration<double, std::milli>(time).count();
  };
  std::cout << "error\t" << std::sqrt(10 * squares / static_cast<double>(rows))
            << "\nlongest update, ms\t" << milliseconds(longest_update)
            << "\nlongest handover, ms\t" << milliseconds(longest_handover) << '\n';
}
