// latency MODEL.elm ROWS.f32 CALLS: prints the nanoseconds that each call on one row took.
#include <chrono>
#include <elmcore/elmcore.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  using Clock = std::chrono::steady_clock;
  elmcore::Predictor predictor = elmcore::Predictor::load(argv[1]);
  std::vector<float> rows(std::filesystem::file_size(argv[2]) / sizeof(float));
  std::ifstream(argv[2], std::ios::binary)
      .read(reinterpret_cast<char*>(rows.data()), rows.size() * sizeof(float));
  const std::int64_t width = predictor.inputs();
  std::vector<double> scores(predictor.outputs());
  std::vector<std::chrono::nanoseconds> times(std::stoul(argv[3]));
  for (std::size_t i = 0; i < times.size(); ++i) {
    const float* row = &rows[i * width % rows.size()];
    const Clock::time_point start = Clock::now();
    if (predictor.scores({row, 1, width}, scores.data()) != ELMCORE_OK) return 1;
    times[i] = Clock::now() - start;
  }
  for (const auto time : times) std::cout << time.count() << '\n';
}
