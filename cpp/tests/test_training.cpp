// What Python cannot see of training, and what the sanitizers should.
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "check.hpp"
#include "model/frozen_model.hpp"
#include "training/features/sdae.hpp"
#include "training/network.hpp"

using namespace elmcore;

TEST(corruption_has_the_asked_rates) {
  const Matrix<double> clean = Matrix<double>::Constant(2000, 301, 0.5);
  const auto noisy = [&](const Corruption& corruption) {
    Matrix<double> out(clean.rows(), clean.cols());
    for (Index i = 0; i < out.rows(); ++i) {
      const Index nonzeros = kernels<double>().corrupt(corruption, &clean(i, 0), &out(i, 0),
                                                       out.cols(), Random(1).spawn(i));
      CHECK(nonzeros == (out.row(i).array() != 0).count());
    }
    return Eigen::ArrayXXd(out.array());
  };
  const auto near = [](const auto& flags, double share) {
    return std::abs(flags.template cast<double>().mean() - share) < 0.004;
  };
  CHECK((noisy({}) == 0.5).all());
  CHECK(near(noisy({0, 0.3, 0}) == 0, 0.3) && near(noisy({0, 0.3, 0}) == 0.5, 0.7));
  CHECK(near(noisy({0, 0, 0.1}) == 0, 0.05) && near(noisy({0, 0, 0.1}) == 1, 0.05));
  CHECK(near(noisy({0, 0.5, 0.1}) == 1, 0.05) && near(noisy({0, 0.5, 0.1}) == 0.5, 0.45));
  const Eigen::ArrayXXd added = noisy({0.2, 0, 0}) - 0.5;
  CHECK(std::abs(added.mean()) < 1e-3 && std::abs(std::sqrt(added.square().mean()) - 0.2) < 1e-3);
}

TEST(rules_draw_a_threshold_in_both_evaluators) {
  const Matrix<float> x = bell_matrix<float>(200, 3, Random(1));
  const Matrix<double> y = (x.col(0).array() > 0).cast<double>();
  NetworkOptions options;
  options.rules = true;
  options.nodes = 10;
  const Network<float> network =
      train_network<float>(Table::of(x), {Table::of(y)}, nullptr, options);
  Matrix<double> found(y.rows(), 1);
  FrozenModel(Model::of(network.chain.records(), {true}))
      .run_or_throw(Table::of(x), {Sink::kDouble, found.data()});
  CHECK(network.rules > 0 && (found - y).squaredNorm() < 2);
  CHECK(found.isApprox(forward<double>(network.chain, Table::of(x)), 1e-4));
}

// MNIST, with a layer that is wide enough to iterate on.
ReadoutProblem wide_classifier() {
  ReadoutProblem problem;
  problem.single = problem.labels = problem.one_solve = true;
  problem.rows = problem.distinct_rows = 60000;
  problem.nodes = 4000;
  problem.targets = 10;
  problem.ridge = false;
  return problem;
}

template <class Change>
ReadoutMethod method_if(const Change& change) {
  ReadoutProblem problem = wide_classifier();
  change(problem);
  return choose_readout(problem);
}

TEST(double_and_the_exact_solver_take_no_shortcut) {
  for (const ReadoutMethod& method : {method_if([](auto& p) { p.single = false; }),
                                      method_if([](auto& p) { p.asked = Solver::kExact; })}) {
    CHECK(method.iterations == 0 && !method.hinge && method.rounding == Rounding::kNone);
    CHECK(method.noise_share == 0 && method.float_margin == ReadoutMethod::kSafeMargin);
  }
}

TEST(only_a_wide_classifier_with_its_rows_at_hand_iterates) {
  CHECK(choose_readout(wide_classifier()).iterations > 0);
  for (const ReadoutMethod& method : {
           method_if([](auto& p) { p.labels = false; }),
           method_if([](auto& p) { p.one_solve = false; }),
           method_if([](auto& p) { p.remote = true; }),
           method_if([](auto& p) { p.asked = Solver::kRounded; }),
           method_if([](auto& p) { p.targets = 15; }),
           method_if([](auto& p) { p.rows = 16 * p.nodes + 1; }),
           method_if([](auto& p) { p.distinct_rows = 2 * p.nodes - 1; }),
           method_if([](auto& p) { p.rows = p.distinct_rows = 20000, p.nodes = 2999; }),
       }) {
    CHECK(method.iterations == 0 && !method.hinge && method.rounding == Rounding::kAllowed);
  }
  CHECK(method_if([](auto& p) { p.asked = Solver::kIterative, p.nodes = 50; }).iterations >= 1000);
}

TEST(a_named_solver_or_alpha_rules_the_hinge_out) {
  CHECK(choose_readout(wide_classifier()).hinge);
  for (const ReadoutMethod& method : {method_if([](auto& p) { p.ridge = true; }),
                                      method_if([](auto& p) { p.asked = Solver::kIterative; })}) {
    CHECK(method.iterations > 0 && !method.hinge);
  }
}

TEST(only_large_sums_are_rounded) {
  CHECK(method_if([](auto& p) { p.nodes = 768; }).rounding == Rounding::kAllowed);
  CHECK(method_if([](auto& p) { p.nodes = 767; }).rounding == Rounding::kNone);
  CHECK(method_if([](auto& p) { p.rows = p.distinct_rows = 1000; }).rounding == Rounding::kNone);
  const double of_labels = method_if([](auto& p) { p.nodes = 100; }).float_margin;
  const double of_values = method_if([](auto& p) { p.nodes = 100, p.labels = false; }).float_margin;
  CHECK(choose_readout(wide_classifier()).float_margin < of_labels && of_labels < of_values);
}

TEST(sums_take_bytes_only_after_iterating_or_for_labels_of_too_many_rows) {
  CHECK(choose_readout(wide_classifier()).noise_share == 0);
  CHECK(method_if([](auto& p) { p.iterated = true; }).noise_share == 1);
  CHECK(method_if([](auto& p) { p.rows = 64 * p.nodes; }).noise_share == 2);
  CHECK(method_if([](auto& p) { p.rows = 64 * p.nodes, p.labels = false; }).noise_share == 0);
  CHECK(method_if([](auto& p) { p.nodes = 2999; }).noise_share == 0);
}

// Eigen and operator new both end in malloc, which glibc lets a program replace.
#if defined(__GLIBC__) && !defined(ELMCORE_SANITIZED)
std::atomic<long> allocations{0};

extern "C" void* __libc_malloc(std::size_t);
extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

TEST(more_epochs_allocate_nothing_but_their_loss_curves) {
  const Matrix<float> dense = bell_matrix<float>(1000, 200, Random(1));
  const Matrix<float> sparse = (dense.array() - 1.2f).max(0.f);
  for (const Matrix<float>& x : {dense, sparse}) {
    const auto count = [&](Index epochs) {
      SdaeOptions options;
      options.widths = {450, 100};  // in fixed point, and in float
      options.epochs = epochs;
      Sdae<float> model;
      const long before = allocations;
      train_sdae(model, Table::of(x), nullptr, options);
      return allocations - before;
    };
    count(1);  // starts the threads and their buffers
    const long few = count(5);
    CHECK(few > 0);
    CHECK(count(8) == few);  // a vector of 5 has room for 8
  }
}
#endif
