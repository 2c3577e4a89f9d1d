// monitor MODEL.elm < SAMPLES
//
// Watches a signal, one sample a line. It learns to predict each from those before it, and raises
// an alarm when several in a row lie outside their intervals. It starts from the model file if
// there is one, and saves it at the end.
#include <elmcore/elmcore.hpp>
#include <filesystem>

#include "rows.hpp"

constexpr int kLags = 24, kMissesForAlarm = 3, kSettlingRows = 1000;

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: monitor MODEL.elm < SAMPLES");
  elmcore::ModelOptions options{};
  options.hidden = 100;
  options.forgetting = 0.999;
  options.warm_up = kSettlingRows;
  const bool known = std::filesystem::exists(argv[1]);
  elmcore::Learner learner =
      known ? elmcore::Learner::load(argv[1]) : elmcore::Learner(kLags, 1, options);

  std::vector<double> past(kLags);
  long time = 0, misses = 0, next_alarm = 0;
  for_each_row(1, [&](const std::vector<double>& sample) {
    if (time >= kLags + (known ? 0 : kSettlingRows)) {
      double ends[2];
      if (const elmcore::Status status = learner.intervals(past, 0.995, ends))
        throw std::runtime_error(elmcore_status_text(status));
      misses = sample[0] < ends[0] || sample[0] > ends[1] ? misses + 1 : 0;
      if (misses >= kMissesForAlarm && time >= next_alarm) {
        std::cout << "alarm at sample " << time << std::endl;
        next_alarm = time + 2 * kLags;  // the fault misleads it while it is among the lags
      }
    }
    if (time++ >= kLags) learner.update(past, sample);
    past.erase(past.begin());
    past.push_back(sample[0]);
  });
  learner.save(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
