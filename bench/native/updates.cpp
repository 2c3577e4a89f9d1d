// updates NODES FORGETTING ROWS: for each row after a learner's warm-up, prints the nanoseconds
// that its prediction and its update took.
#include <chrono>
#include <cmath>
#include <elmcore/elmcore.hpp>
#include <iostream>
#include <random>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  using Clock = std::chrono::steady_clock;
  elmcore::ModelOptions options{};
  options.hidden = std::stol(argv[1]);
  options.forgetting = std::stod(argv[2]);
  elmcore::Learner learner(16, 1, options);
  std::mt19937 bits(0);
  std::normal_distribution<double> bell;
  std::vector<double> x(16), y(1);
  std::vector<std::chrono::nanoseconds> times;
  for (long row = -2000; row < std::stol(argv[3]); ++row) {
    for (double& value : x) value = bell(bits);
    y[0] = std::sin(x[0]) + x[1] * x[2] + 0.1 * bell(bits);
    double guess = 0;
    const Clock::time_point start = Clock::now();
    const elmcore::Status status = learner.scores(x, &guess);
    const Clock::time_point middle = Clock::now();
    learner.update(x, y);
    const Clock::time_point end = Clock::now();
    if (row < 0) continue;
    if (status != ELMCORE_OK) return 1;
    times.insert(times.end(), {middle - start, end - middle});
  }
  for (const auto time : times) std::cout << time.count() << '\n';
}
