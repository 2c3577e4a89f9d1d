// Every trainer and solver from end to end, so that the sanitizers see them. The Python tests hold
// them to independent answers.
#include <cmath>
#include <functional>

#include "check.hpp"
#include "data/pager.hpp"
#include "model/decision.hpp"
#include "model/derived_rows.hpp"
#include "plain.hpp"
#include "solvers/lasso/lasso.hpp"
#include "solvers/ridge.hpp"
#include "solvers/ridge_path.hpp"
#include "threading.hpp"
#include "training/dpelm.hpp"
#include "training/features/random_layer.hpp"
#include "training/features/sdae.hpp"
#include "training/network.hpp"
#include "training/stream/stream.hpp"
#include "training/stream/warm_start.hpp"

using namespace elmcore;

// A curved target of two columns, and three classes of it. Every seventh row has no weight.
struct Task {
  Task(Index rows, Index cols)
      : x(bell_matrix<double>(rows, cols, Random(1))), values(rows, 1), labels(rows, 1) {
    for (Index i = 0; i < rows; ++i) {
      values(i, 0) = std::sin(x(i, 0)) + x(i, 1) / 2;
      labels(i, 0) = (values(i, 0) > -0.4) + (values(i, 0) > 0.4);
      weights.push_back(static_cast<double>(i % 7));
    }
  }

  Table rows() const { return Table::of(x); }
  Targets targets(bool classify) const {
    return {Table::of(classify ? labels : values), classify ? 3 : 0};
  }

  template <class T>
  bool is_learned_by(const Chain<T>& model) const {
    const Matrix<double> scores = forward<double>(model, rows());
    if (scores.cols() == 1) return close(scores, values, 0.45);
    const Vector<Index> found = decide(scores, 3);
    Index right = 0;
    for (Index i = 0; i < x.rows(); ++i) right += static_cast<double>(found[i]) == labels(i, 0);
    return 3 * right > 2 * x.rows();
  }

  Matrix<double> x, values, labels;
  std::vector<double> weights;
};

NetworkOptions quick_network(Index nodes) {
  NetworkOptions options;
  options.nodes = nodes;
  options.choices = {ScalingKind::kStandard, 30, 0, 1, 0.1, Activation::kTanh};
  return options;
}

TEST(single_rows_get_the_scores_of_large_blocks) {
  const auto layer = [](Index inputs, Index outputs) {
    return Layer<double>{bell_matrix<double>(inputs, outputs, Random(1)) / std::sqrt(inputs),
                         bell_matrix<double>(1, outputs, Random(2)), Activation::kTanh};
  };
  for (const Index nodes : {1, 7, 25, 50, 301}) {
    Chain<double> chain(Scaling::none(9 * 8));
    chain.steps.emplace_back(PooledFilters{3, 2, 1, layer(6, nodes % 40),
                                           bell_matrix<double>(3, 7, Random(3)),
                                           bell_matrix<double>(2, 7, Random(4))});
    chain.add(layer(chain.outputs(), nodes));
    chain.steps.emplace_back(Normalize{Normalize::kL2});
    chain.add(layer(nodes, 3));
    const Matrix<double> x = bell_matrix<double>(13, chain.inputs(), Random(5));
    for (const bool single : {false, true}) {
      Matrix<double> found(x.rows(), 3);
      FrozenModel({chain, {single}}).run_or_throw(Table::of(x), {Sink::kDouble, found.data()});
      CHECK(close(found, forward<double>(chain, Table::of(x)), single ? 1e-3 : 1e-10));
    }
  }
}

TEST(every_kind_of_network_learns) {
  const Task task(90, 4);
  const std::function<void(NetworkOptions&)> kinds[] = {
      [](NetworkOptions& o) { o.choices = {}; },
      [](NetworkOptions& o) { o.choices.alpha = 0; },
      [](NetworkOptions& o) { o.nodes = 130; },
      [](NetworkOptions& o) { o.nodes.reset(), o.most_nodes = 200; },
      [](NetworkOptions& o) { o.pruned_nodes = 0; },
      [](NetworkOptions& o) { o.design.kinds = {std::nullopt, Activation::kExp}; },
      [](NetworkOptions& o) { o.design.kernel = Kernel{Activation::kMatern, 0.3}; },
      [](NetworkOptions& o) { o.encoder_widths = {6, 5}, o.choices.receptive_field = 2; },
      [](NetworkOptions& o) {
        o.encoder_widths = {5, 5};
        o.design.ridge_encoders = Activation::kSigmoid;
        o.design.encoder_alphas = {0.01};
      }};
  for (const auto& change : kinds) {
    NetworkOptions options = quick_network(21);
    change(options);
    CHECK(task.is_learned_by(
        train_network<float>(task.rows(), task.targets(true), nullptr, options).chain));
    CHECK(task.is_learned_by(
        train_network<double>(task.rows(), task.targets(false), task.weights.data(), options)
            .chain));
  }
}

TEST(dpelm_learns_behind_a_denoising_autoencoder) {
  const Task task(90, 4);
  SdaeOptions encoding;
  encoding.widths = {19, 17};
  encoding.epochs = 3;
  encoding.early_stopping = EarlyStopping{};
  Sdae<double> sdae;
  train_sdae(sdae, task.rows(), task.weights.data(), encoding);
  const Chain<double> encoder = sdae.encoder();
  DpelmOptions options;
  options.nodes = 13;
  CHECK(task.is_learned_by(
      train_dpelm(task.rows(), task.targets(true), nullptr, &encoder, options).chain));
  CHECK(task.is_learned_by(
      train_dpelm<float>(task.rows(), task.targets(false), nullptr, nullptr, options).chain));
}

TEST(a_readout_that_goes_on_counts_the_same_rows_twice) {
  const Task task(70, 4);
  for (const Index nodes : {37, 75}) {
    NetworkOptions options = quick_network(nodes);
    options.resumable = true;
    const auto fit = [&](const double* weights) {
      return train_network<double>(task.rows(), task.targets(true), weights, options);
    };
    const Network<double> once = fit(nullptr);
    const Targets y = task.targets(true);
    Stream stream(resumed(once.chain, once.warm_start, {1, y.classes}));
    CHECK(!stream.learn(task.rows(), y.values, nullptr));
    const auto twice = std::get<Chain<double>>(stream.network()->chain());
    const Chain<double> expected = fit(std::vector<double>(70, 2).data()).chain;
    CHECK(close(forward<double>(twice, task.rows()), forward<double>(expected, task.rows()), 1e-9));
  }
}

TEST(sparse_rows_give_the_model_of_dense_ones) {
  Task task(60, 50);
  std::vector<std::int64_t> starts{0}, cols;
  std::vector<double> values;
  for (Index i = 0; i < task.x.size(); ++i) {
    double& value = task.x.data()[i];
    value *= i % 29 == 0;
    if (value != 0) cols.push_back(i % 50), values.push_back(value);
    if (i % 50 == 49) starts.push_back(static_cast<std::int64_t>(cols.size()));
  }
  Table sparse{nullptr, Element::kFloat64, 60, 50, 0, 0};
  sparse.nonzeros = {starts.data(), cols.data(), values.data()};
  const auto scores = [&](const Table& x) {
    return forward<double>(
        train_network<double>(x, task.targets(true), nullptr, quick_network(9)).chain, x);
  };
  CHECK(close(scores(sparse), scores(task.rows()), 1e-9));
}

TEST(the_solvers_agree_with_each_other) {
  for (const Index cols : {7, 70}) {
    const Task task(30, cols);
    const Table a = task.rows(), b = Table::of(task.values);
    const Matrix<double> x = ridge<double>(a, b, 2);
    CHECK(close(product<double>(pinv<double>(a, 2), task.values), x, 1e-10));
    CHECK(close(ridge_path(a, b, nullptr, {{2, 0}}).x.topRows(cols), x, 1e-8));
    const LassoPath faint = lasso_path(a, b, {{1e-9}, false, 2});
    CHECK(close(Matrix<double>(Matrix<double>::Map(faint.x.data(), x.rows(), x.cols())), x, 1e-5));
    for (const LassoPoint& point :
         lasso_path(a, b, {{1, 0.3, 0.1, 0.03, 0.01, 0.003}, true}).points)
      CHECK(point.converged && point.gap <= 1e-5 * point.objective);
    OnlineRidge online(cols, 1, {2});
    for (int i = 0; i < 2; ++i) online.update(TableSource<double>(a), TableSource<double>(b));
    online.remove(TableSource<double>(a), TableSource<double>(b));
    CHECK(close(online.solution(), x, 1e-9));
  }
}

TEST(threads_train_one_model_on_the_pool_and_beside_it) {
  const FourThreads four;
  const Task task(1000, 70);
  const auto scores = [&] {
    return forward<float>(
        train_network<float>(task.rows(), task.targets(true), nullptr, quick_network(100)).chain,
        task.rows());
  };
  const Matrix<float> expected = scores();
  twice_at_once([&] { CHECK(close(scores(), expected, 0)); });
}

TEST(threads_share_a_chain_its_frozen_model_and_rows_derived_from_that) {
  const FourThreads four;
  const Task task(1100, 64);
  const Chain<double> chain = train_random_features<double>(task.rows(), nullptr, {70});
  const auto frozen = std::make_shared<const FrozenModel>(Model{chain, {}});
  const Table derived = derived_rows(task.rows(), {8, 8, 1, {{0, 0, 0}}}, frozen);
  twice_at_once([&] {
    Matrix<double> scores(1100, 70);
    frozen->run_or_throw(task.rows(), {Sink::kDouble, scores.data()});
    CHECK(close(scores, forward<double>(chain, task.rows()), 1e-12));
    CHECK(close(scores, read_all(TableSource<double>(derived), "rows"), 0));
  });
}

class PagesOf final : public Pager {
 public:
  explicit PagesOf(const Matrix<double>& x) : x_(x) {}
  Page take(const std::vector<Index>& rows) const override {
    return copy_rows(Table::of(x_), rows);
  }

 private:
  Page load(Index row) const override {
    const Index first = row / 300 * 300;
    const auto page = std::make_shared<Matrix<double>>(x_.middleRows(first, 300));
    return {first, Table::of(*page), page};
  }

  const Matrix<double>& x_;
};

TEST(threads_share_the_pages_of_a_table) {
  const FourThreads four;
  const Matrix<double> x = bell_matrix<double>(3000, 90, Random(1));
  const Table paged{nullptr, Element::kFloat64, 3000, 90, 0, 0, std::make_shared<PagesOf>(x)};
  twice_at_once([&] { CHECK(close(read_all(TableSource<double>(paged), "rows"), x, 0)); });
}

TEST(threads_share_a_gradient_step) {
  const FourThreads four;
  const Task task(200, 170);
  SdaeOptions options;
  options.widths = {130};
  options.epochs = 2;
  Sdae<float> model;
  const std::vector<double> losses = train_sdae(model, task.rows(), nullptr, options)[0].training;
  CHECK(std::isfinite(losses[0]) && losses[1] != losses[0]);
}
