// learn MODEL.elm < ROWS
//
// Goes on training a saved online regressor, and saves it. A row holds the features and then the
// targets, and its prediction is printed before it is learned.
#include <elmcore/elmcore.hpp>
#include <iomanip>

#include "rows.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: learn MODEL.elm < ROWS");
  elmcore::Learner learner = elmcore::Learner::load(argv[1]);
  if (learner.classes() > 0) throw std::runtime_error("this example needs a regressor");
  const std::int64_t inputs = learner.inputs(), outputs = learner.outputs();
  std::vector<double> guess(outputs);
  std::cout << std::setprecision(17);
  for_each_row(inputs + outputs, [&](const std::vector<double>& row) {
    const elmcore::MatrixView x(row.data(), 1, inputs), y(row.data() + inputs, 1, outputs);
    if (const elmcore::Status status = learner.scores(x, guess.data()))
      throw std::runtime_error(elmcore_status_text(status));
    for (const double& value : guess) std::cout << value << (&value == &guess.back() ? '\n' : '\t');
    learner.update(x, y);
  });
  learner.save(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
