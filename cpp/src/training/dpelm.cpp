#include "training/dpelm.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "solvers/leave_one_out.hpp"
#include "training/features/hidden_targets.hpp"
#include "training/readout/loss.hpp"
#include "training/rows/typical_rows.hpp"
#include "training/tuning/alpha_search.hpp"

namespace elmcore {
namespace {

constexpr Index kTuningRows = 3000, kTuningNodes = 400;
constexpr double kClearOfRounding = 256;  // times the least alpha

// A solve's alpha, and how each row of a sample fares when it is left out.
struct Tuned {
  double penalty = 1;
  Loss loss;
  Matrix<double> held_out;
  double optimism = 1;  // of choosing that alpha

  double alpha() const { return penalty; }
};

// The best alpha of a linear model hardly depends on the number of rows, so that of the sample
// serves the whole problem, where the solve has `widening` times the sample's features. `Real` is
// the precision of the search alone.
template <class T, class Real = T>
Tuned tune_alpha(const Source<T>& features, const Sample<T>& sample, const Rows<T>& rows,
                 bool classify, double evidence, double widening, std::optional<double> given) {
  const Matrix<double> targets = sample.targets.template cast<double>();
  if (features.rows() < 2) return {given.value_or(1), Loss(), targets};
  const LeaveOneOut<Real> solver(read_all(features, "tuning").template cast<Real>(),
                                 TableSource<Real>(Table::of(sample.targets)),
                                 {sample.weights.data()});
  // Features that do not vary leave alpha without a scale, and without effect.
  const double trace = solver.trace() > 1e-20 ? solver.trace() : 1;
  const Index size = std::min(features.rows(), features.cols());
  const double heavier = given ? 1 : rows.weights.total(rows.x.rows) / sample.weights.sum();
  const double least = least_relative_alpha<T>(size) * heavier * trace / static_cast<double>(size);

  // Rows that bring no new evidence add to the weight alone, so the penalty keeps step with them.
  const double wider = widening * std::max(1.0, evidence * heavier);
  ChoiceByOthers choice;
  const auto try_step = [&](int step) -> Tuned {
    const double on_grid = detail::alpha_at_step(step) * trace / static_cast<double>(size);
    const double alpha = std::max(given ? *given / wider : on_grid, least);
    auto scores = solver.predictions(alpha, sample.subjects);
    if (!scores) return {given.value_or(alpha * wider), Loss(), targets};
    Loss loss = Criterion{
        classify, nullptr}({*scores, targets, sample.among_judges(sample.validation_weights), {}});
    if (!classify) choice.offer(*scores - targets, loss.of_rows, sample.subjects);
    return {given.value_or(alpha * wider), std::move(loss), std::move(*scores)};
  };
  // From above, so that a tie goes to the smoother model.
  Tuned best =
      given ? try_step(0) : detail::search_alpha(detail::kHighestAlphaStep, true, try_step);
  // The products of wide rows may have low rank. Near the least alpha, their rounding errors in
  // float then act as further features, and a lucky draw of those wins the search.
  if (sizeof(Real) < sizeof(double) && features.rows() <= features.cols() &&
      best.alpha() < kClearOfRounding * least * wider)
    return tune_alpha<T, double>(features, sample, rows, classify, evidence, widening, given);
  best.optimism = choice.optimism(sample.among_judges(sample.validation_weights));
  return best;
}

// Leaving rows out moves the intercept away from their targets. From codes that hold little else,
// the second solve would learn to read those.
template <class T>
void restore_intercept(Matrix<double>& scores, const Sample<T>& sample, double total_weight) {
  const Vector<double> shares = sample.weights / total_weight;
  Matrix<double> pulls = sample.targets.template cast<double>();
  pulls.rowwise() -= product<double>(shares.transpose(), pulls).row(0) / shares.sum();
  pulls = shares.asDiagonal() * pulls;
  RowGroups blocks = sample.subjects;
  for (Index i = 0; sample.subjects.empty() && i < scores.rows(); ++i) blocks.push_back({i});
  for (const std::vector<Index>& block : blocks) {
    const RowVector<double> pull = pulls(block, Eigen::indexing::all).colwise().sum();
    const double rest = std::max(1 - shares(block).sum(), 1e-9);
    for (const Index i : block) scores.row(i) += pull / rest;
  }
}

// Both solves, tuned for some targets. It does not own those.
template <class T>
struct DoubleSolve {
  DoubleSolve(const Rows<T>& rows, Weights of_first, const Matrix<double>& drawn, bool labels,
              Activation activation, Random random)
      : classify(labels),
        values(labels ? nullptr
                      : std::make_unique<detail::ValueCodes<T>>(rows.targets, rows.weights, drawn,
                                                                activation, random)),
        hidden(values ? values->layer() : detail::layer_after_labels<T>(drawn, activation)),
        to_y(rows),
        to_codes{rows.x, values ? *values : rows.targets, of_first} {}

  // Picks one of the fronts, and both penalties. Returns the second solve's held-out scores.
  HeldOut tune(const std::vector<Chain<T>>& fronts, const RowSampler& sampler,
               std::optional<double> input_alpha, std::optional<double> alpha) {
    const Index count =
        sampler.subjects() > 0 ? std::min(400 * sampler.subjects(), kTuningRows) : kTuningRows;
    Sample<T> sample = sampler.miniature(to_codes, count);
    for (std::size_t i = 0; i < fronts.size(); ++i) {
      Tuned tuned = tune_alpha(ChainSource<T>(fronts[i], sample.x), sample, to_codes, classify,
                               sampler.share_of_evidence(sample), 1, input_alpha);
      if (i > 0 && !tuned.loss.beats(first.loss)) continue;
      first = std::move(tuned);
      chosen = i;
    }
    front = fronts[chosen];
    restore_intercept(first.held_out, sample, sample.weights.sum());

    // The second solve is judged on held-out codes, which are as rough as a new row's will be.
    sample = sampler.miniature(to_y, count);
    Matrix<T> nodes(sample.x.rows, std::min(hidden.outputs(), kTuningNodes));
    hidden.apply(first.held_out.template cast<T>(), 0, nodes);
    const double wider = static_cast<double>(hidden.outputs()) / static_cast<double>(nodes.cols());
    second = tune_alpha(TableSource<T>(Table::of(nodes)), sample, to_y, classify,
                        sampler.share_of_evidence(sample), wider, alpha);
    return {second.held_out,
            sample.targets.template cast<double>(),
            sample.among_judges(sample.validation_weights),
            {}};
  }

  bool classify;
  std::unique_ptr<detail::ValueCodes<T>> values;
  Layer<T> hidden;
  Rows<T> to_y, to_codes;
  Chain<T> front = {};
  std::size_t chosen = 0;
  Tuned first = {}, second = {};
};

Matrix<double> draw_outputs(Index nodes, Index outputs, Random random) {
  Matrix<double> drawn = allocate<double>(nodes, outputs, "the output weights");
  for (Index i = 0; i < drawn.size(); ++i) drawn.data()[i] = 2 * random.uniform() - 1;
  return drawn;
}

// Adds the two factors of the input weights, as one layer if that is cheaper to apply.
template <class T>
void add_hidden_layer(Chain<T>& chain, Layer<T> to_codes, Layer<T> hidden) {
  const Index inputs = to_codes.weights.rows(), nodes = hidden.weights.cols();
  if (to_codes.weights.size() + hidden.weights.size() < inputs * nodes) {
    chain.add(std::move(to_codes));
  } else {
    multiply<T>(to_codes.bias, hidden.weights, hidden.bias, Update::kAdd);
    hidden.weights = product<T>(to_codes.weights, hidden.weights);
  }
  chain.add(std::move(hidden));
}

}  // namespace

template <class T>
Dpelm<T> train_dpelm(const Table& x, const Targets& targets, const double* weights,
                     const Chain<T>* encoder, const DpelmOptions& options) {
  const auto& invertible = kInvertibleActivations;
  if (std::find(invertible.begin(), invertible.end(), options.activation) == invertible.end()) {
    throw std::invalid_argument("activation '" + std::string(name_of(options.activation)) +
                                "' has no inverse");
  }
  const Random random(options.seed);
  const UnitWeights unit(weights, x.rows);
  const ScaledTargets<T> y(targets, unit.view());
  const Index outputs = y.classify() ? targets.classes : y.cols() + 1;
  require_readout_memory<T>(x.rows, outputs, options.nodes, outputs, x);
  const ColumnStatistics of_all(x, unit.view(), "X");
  const Scaling standard = of_all.scaling(ScalingKind::kStandard);
  const RowSampler sampler(x, targets, unit.view(), random.spawn(2), &standard);
  const TypicalRows typical(x, targets, unit.view(), sampler, of_all);
  const ColumnStatistics& statistics = typical.statistics;

  Dpelm<T> model;
  model.drawn = draw_outputs(options.nodes, outputs, random.spawn(0));
  model.scaling = options.scaling.value_or(ScalingKind::kStandard);
  model.profile = statistics.profile();
  const Rows<T> whole{x, y, unit.view()};
  LinearPath<T> path = options.linear
                           ? LinearPath<T>(whole, y, sampler, typical,
                                           model.scaling == ScalingKind::kSample, Solver::kAuto)
                           : LinearPath<T>(whole);

  Stage stage("tuning", 2);
  std::vector<Chain<T>> fronts{encoder ? *encoder : Chain<T>(statistics.scaling(model.scaling))};
  if (!encoder && !options.scaling) fronts.emplace_back(statistics.scaling(ScalingKind::kRange));
  const auto solve_for = [&](const Rows<T>& rows) {
    return std::make_unique<DoubleSolve<T>>(
        rows, encoder || options.input_alpha ? unit.view() : typical.calm(), model.drawn,
        y.classify(), options.activation, random.spawn(1));
  };
  const auto tune = [&](DoubleSolve<T>& solve) {
    return solve.tune(fronts, sampler, unit.alpha(options.input_alpha), unit.alpha(options.alpha));
  };
  auto solve = solve_for(whole);
  const HeldOut without_trend = tune(*solve);
  stage.advance(1);
  // The nodes see one score, so they may not be able to learn what a trend leaves.
  if (path.has_trend()) {
    for (Chain<T>& front : fronts) mute(std::get<Affine>(front.steps[0]).scale, path.clocks());
    auto of_rest = solve_for(path.rows());
    path.keep_trend_if_harmless(tune(*of_rest), without_trend);
    if (path.has_trend()) solve = std::move(of_rest);
  }
  stage.finish();
  if (solve->chosen > 0) model.scaling = ScalingKind::kRange;
  model.chain = solve->front;
  const Rows<T>&to_codes = solve->to_codes, &to_y = solve->to_y;
  const Tuned &first = solve->first, &second = solve->second;
  const Layer<T>& hidden = solve->hidden;

  Readout<T> codes = fit_readout(model.chain, to_codes, sampler, first.alpha());
  restore_intercept(codes.held_out.scores, sampler.draw(to_codes, codes.held_out.scores.rows()),
                    to_codes.weights.total(x.rows));
  add_hidden_layer(model.chain, codes.layer, hidden);
  if (!path.clocks().empty()) fold_muting(model.chain, path.clocks());
  ReadoutOptions last;
  last.resumable = options.resumable;
  last.spread = !y.classify() && !y.signs();
  Readout<T> readout = fit_readout(model.chain, to_y, sampler, second.alpha(), last);
  model.chain.add(readout.layer);
  // To first order, leaving a row out of both solves moves its scores by the sum of the two moves.
  Matrix<T> nodes = allocate<T>(codes.held_out.scores.rows(), options.nodes, "a block of rows");
  hidden.apply(codes.held_out.scores.template cast<T>(), 0, nodes);
  Matrix<T> moved(nodes.rows(), y.cols());
  readout.layer.apply(nodes, 0, moved);
  Matrix<double> moves = moved.template cast<double>() -
                         forward<double>(model.chain, sampler.draw(to_y, nodes.rows()).x);
  // Held-out codes leave the few directions that codes can take, and a small alpha magnifies that,
  // though a second solve would follow them. A row's true move is about its leverage times its
  // error in the first solve, for which the standardised targets' deviation leaves room. With
  // many inputs, codes can take any direction.
  const HeldOut& held = readout.held_out;
  const bool confined =
      !y.classify() && !y.signs() && codes.layer.inputs() < 2 * codes.layer.outputs();
  const double together =
      static_cast<double>(sampler.population()) /
      static_cast<double>(sampler.subjects() > 0 ? sampler.subjects() : sampler.population());
  for (Index v = 0; confined && v < moves.cols(); ++v) {
    const Eigen::ArrayXd errors = (held.scores.col(v) - held.targets.col(v)).cwiseAbs();
    const Eigen::ArrayXd most = 3 * together * codes.held_out.leverages.array() * (errors + 1);
    moves.col(v) = moves.col(v).array().min(most).max(-most);
  }
  readout.held_out.scores += moves;
  model.chain.steps.pop_back();
  readout.held_out.sober(std::max(first.optimism, second.optimism));
  path.restore(readout);
  const double share = path.share_beside(readout.held_out);
  path.make_room(share, readout);
  Conclusion<T>{targets,
                y,
                whole,
                sampler,
                path,
                unit.divisor(),
                second.alpha(),
                !options.alpha,
                confined ? Matrix<T>() : std::move(nodes)}
      .finish(model, std::move(readout), RowVector<double>::Constant(y.cols(), share));
  model.input_alpha = options.input_alpha.value_or(first.alpha() * unit.divisor());
  model.alpha = options.alpha.value_or(second.alpha() * unit.divisor());
  return model;
}

#define ELMCORE_INSTANTIATE(T)                                                                \
  template Dpelm<T> train_dpelm(const Table&, const Targets&, const double*, const Chain<T>*, \
                                const DpelmOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
