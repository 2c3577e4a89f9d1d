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
                                                       out.cols(), Random(1).stream(i));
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
