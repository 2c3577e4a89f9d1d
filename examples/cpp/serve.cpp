// serve MODEL.elm < ROWS
//
// Prints each row's label, if the model has classes, and then its scores.
#include <elmcore/elmcore.hpp>
#include <iomanip>

#include "rows.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: serve MODEL.elm < ROWS");
  elmcore::Predictor predictor = elmcore::Predictor::load(argv[1]);
  std::clog << "instruction set: " << elmcore::instruction_set() << '\n';
  std::vector<double> scores(predictor.outputs());
  std::cout << std::setprecision(17);
  for_each_row(predictor.inputs(), [&](const std::vector<double>& row) {
    if (const elmcore::Status status = predictor.scores(row, scores.data()))
      throw std::runtime_error(elmcore_status_text(status));
    if (std::int64_t best; predictor.classify(row, &best) == ELMCORE_OK)
      std::cout << predictor.label(best) << '\t';
    for (const double& score : scores)
      std::cout << score << (&score == &scores.back() ? '\n' : '\t');
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
