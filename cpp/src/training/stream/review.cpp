#include "training/stream/review.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "training/rows/column_plan.hpp"

namespace elmcore {
namespace {

constexpr Index kLeastReviewed = 100;  // rows
// As factors on the champion's squared error.
constexpr double kClearGain = 0.9, kPromisingGain = 0.95;
// Unsampled rows matter from this share of the weight on.
constexpr double kLeastUnsampledShare = 0.05;

// Rows that are to be forgotten will differ from later ones, which tuning on them cannot see. So a
// tuned alpha is at least 0.1 for a memory of up to 100 rows; that falls with the square of a
// longer one.
double least_fading_alpha(double forgetting) {
  const double haste = std::min(1.0, 100 * (1 - forgetting));
  return 0.1 * haste * haste;
}

// Numbers the classes that occur from 0, since the others must not sway the choice of features.
Index renumber(Matrix<double>& labels) {
  const std::set<double> found(labels.data(), labels.data() + labels.size());
  const std::vector<double> present(found.begin(), found.end());
  for (double& label : labels.col(0)) {
    label = static_cast<double>(std::lower_bound(present.begin(), present.end(), label) -
                                present.begin());
  }
  return static_cast<Index>(present.size());
}

// Trains one that has learned nothing, and does so again in double if float will not do.
void learn_sample(OnlineNetwork& network, const SampledRows& rows) {
  std::optional<OnlineNetwork> fresh;
  if (network.features->single()) fresh = network;
  network.replay(rows, 0);
  if (!network.needs_double()) return;
  network = std::move(*fresh);
  network.use_double();
  network.replay(rows, 0);
}

// Each judge's squared error when it is left out. Real targets count in their deviations.
Eigen::ArrayXd left_out_squares(const OnlineNetwork& network, const StreamJudges& judges) {
  const HeldOut held = leave_out(network, judges, network.features->encoded(judges.rows.x));
  Matrix<double> errors = held.scores - held.targets;
  if (network.kind.classes == 0) {
    RowVector<double> units = network.units.scale;
    if (!network.kind.signs)
      units.array() /= moments_of(judges.rows.y, judges.weights).row(1).array();
    errors *= units.asDiagonal();
  }
  const Eigen::ArrayXd squares = errors.rowwise().squaredNorm();
  return (squares < 1e200).select(squares, 1e200);
}

// What a model without skill has of those.
double total_variance(const TargetKind& kind, const StreamJudges& judges) {
  if (!kind.labels()) return static_cast<double>(kind.columns);
  const ScaledTargets<double> targets(kind.of(Table::of(judges.rows.y)),
                                      Scaling::none(kind.columns));
  return moments_of(read_all(targets, "y"), judges.weights).row(1).squaredNorm();
}

// By a tenth, and by two standard errors.
bool is_clearly_better(const Eigen::ArrayXd& challenger, const Eigen::ArrayXd& champion,
                       const Eigen::ArrayXd& shares) {
  const auto variance_of_mean = [&](const Eigen::ArrayXd& squares) {
    return (shares * (squares - (shares * squares).sum())).square().sum();
  };
  const double ours = (shares * challenger).sum(), theirs = (shares * champion).sum();
  // The champion's own wild errors are no reason to keep it.
  const double variance = variance_of_mean(challenger) + variance_of_mean(champion.min(10 * ours));
  return ours < std::min(kClearGain * theirs, theirs - 2 * std::sqrt(variance));
}

// Rows for the regime that the sample lacks, if there is one: the judges, moved to where the
// unsampled rows lay, with the champion's answers as targets (pseudo-rehearsal; Robins, 1995).
SampledRows rehearsal(const OnlineNetwork& champion, const StreamJudges& judges,
                      const UnsampledRows& unsampled, const std::vector<CellType>& types,
                      double time) {
  const double weight =
      unsampled.weight * std::pow(champion.ridge.options().forgetting, time - unsampled.time);
  if (unsampled.moments.size() == 0 || weight < kLeastUnsampledShare * champion.total_weight())
    return {};
  SampledRows rows = judges.rows;
  const Matrix<double>&then = unsampled.moments, now = moments_of(rows.x, judges.present);
  bool elsewhere = false;
  for (Index j = 0; j < now.cols(); ++j) {
    if (!types.empty() &&
        (j >= static_cast<Index>(types.size()) || types[j] == CellType::kCategory))
      continue;
    const double low = std::min(then(1, j), now(1, j)), high = std::max(then(1, j), now(1, j));
    elsewhere = elsewhere || high > 2 * low || std::abs(then(0, j) - now(0, j)) > high;
    rows.x.col(j) = (rows.x.col(j).array() - now(0, j)) / now(1, j) * then(1, j) + then(0, j);
  }
  if (!elsewhere) return {};
  const Matrix<double> x = champion.features->encoded(rows.x);
  rows.y = std::visit([&](const auto& chain) { return forward<double>(chain, Table::of(x)); },
                      champion.chain());
  if (champion.kind.classes > 0) {
    rows.y = Matrix<double>(decide(rows.y, champion.kind.classes).cast<double>());
  } else if (champion.kind.signs) {
    rows.y = (rows.y.array() > 0).cast<double>() * 2 - 1;
  }
  rows.ages.setZero();
  rows.held = rows.represented = judges.present * (weight / judges.present.sum());
  return rows;
}

}  // namespace

Challenger Review::tuned(const SampledRows& rows, const Vector<double>& weights,
                         NetworkOptions options, const std::int64_t* subjects) const {
  const auto features = std::make_shared<StreamFeatures>();
  Matrix<double> y = rows.y;
  const Targets targets{Table::of(y), kind.classes > 0 ? renumber(y) : 0, kind.signs, subjects};
  if (!search.types.empty()) {
    std::vector<Index> crowded;
    features->plan = plan_stream_columns(
        search.types, rows.x.leftCols(rows.x.cols() - means.width()), search.takes_gaps, crowded);
    features->plan->width = rows.x.cols();
    for (const Index column : crowded) means.plan_copies(*features->plan, column, targets.classes);
  }
  const Matrix<double> x = features->encoded(rows.x);
  const double divisor = search.detects() ? 1 : weights.maxCoeff();  // a leverage depends on it
  options.opens_stream = true;
  options.choices.least_alpha =
      least_fading_alpha(forgetting) * divisor * (weights / divisor).mean();
  // The sums know nothing of groups, and rows that fade do not grow.
  const bool follows = !options.choices.alpha && !subjects && forgetting == 1;
  // A falling alpha then frees the linear nodes first, and the others only if they help.
  if (follows) options.least_share_of_nodes = 0.02;
  const auto of_network = [&](auto trained) {
    const Settings& settings = trained.settings;
    features->chain = trained.chain.without_last_layer();
    features->settings = {trained.linear_nodes, settings.activation, settings.front.scaling,
                          settings.gain, std::move(trained.profile)};
    OnlineRidge ridge(features->outputs(), kind.scores(),
                      {settings.alpha / divisor, forgetting, true});
    Challenger found{{features, std::move(ridge), divisor, trained.chain.units(), kind},
                     search.detects() ? 1 : trained.calibration.explained};
    found.network.sharpness = trained.calibration.sharpness;
    found.network.noise = trained.calibration.noise;
    if (follows) found.network.ladder = {settings.alpha / divisor};
    if (trained.calibration.intervals && !search.detects())
      found.network.intervals.emplace(*trained.calibration.intervals);
    return found;
  };
  return search.single
             ? of_network(train_network<float>(Table::of(x), targets, weights.data(), options))
             : of_network(train_network<double>(Table::of(x), targets, weights.data(), options));
}

Challenger Review::first_choice(const std::int64_t* subjects) const {
  const SampledRows rows = sample.rows(time);
  std::vector<std::int64_t> own;
  for (Index i = 0; subjects && i < rows.size(); ++i)
    own.push_back(subjects[static_cast<Index>(time - 1 - rows.ages[i])]);
  const bool several =
      std::adjacent_find(own.begin(), own.end(), std::not_equal_to<>()) != own.end();
  Challenger found = tuned(rows, rows.represented, search.network, several ? own.data() : nullptr);
  learn_sample(found.network, rows);
  return found;
}

StreamProfile Review::profile(const StreamFeatures& features, const StreamJudges& judges) const {
  return {features, kind, judges.rows, search.detects() ? judges.weights : judges.present,
          search.detects()};
}

std::optional<Challenger> Review::contest(const OnlineNetwork& champion, const StreamJudges& judges,
                                          bool screened, const UnsampledRows& unsampled) const {
  const SampledRows rehearsed = rehearsal(champion, judges, unsampled, search.types, time);
  // The penalty must suit the rows that are replayed, each of which weighs less than a judge.
  SampledRows rows = judges.rows;
  Vector<double> weights(rows.size() + rehearsed.size());
  weights.head(rows.size()) = judges.present;
  weights.tail(rehearsed.size()) = rehearsed.represented;
  weights *= static_cast<double>(std::min(sample.size(), kStreamJudges)) /
             static_cast<double>(sample.size());
  if (rehearsed.size() > 0) {
    rows.x = (Matrix<double>(weights.size(), rows.x.cols()) << rows.x, rehearsed.x).finished();
    rows.y = (Matrix<double>(weights.size(), rows.y.cols()) << rows.y, rehearsed.y).finished();
  }
  const Eigen::ArrayXd shares = judges.weights / judges.weights.sum(),
                       errors = left_out_squares(champion, judges);
  if (screened && champion.features->settings) {
    // Most moves do no harm, which plain settings show in a tenth of the time of a search.
    NetworkOptions plain = search.network;
    plain.choices.gain = plain.choices.gain.value_or(1);
    plain.choices.scaling = plain.choices.scaling.value_or(ScalingKind::kStandard);
    plain.choices.activation = champion.features->settings->activation;
    const double error = (1 - tuned(rows, weights, plain).explained) * total_variance(kind, judges);
    if (!(error < kPromisingGain * (shares * errors).sum())) return std::nullopt;
  }
  Challenger challenger = tuned(rows, weights, search.network);
  StreamSample replayed = sample;
  replayed.note_replay(sample.floor(), time);
  learn_sample(challenger.network, replayed.rows(time));
  if (rehearsed.size() > 0) challenger.network.replay(rehearsed, 0);
  const StreamJudges same(replayed, time, forgetting);
  if (same.rows.size() != judges.rows.size() ||
      !is_clearly_better(left_out_squares(challenger.network, same), errors, shares))
    return std::nullopt;
  return challenger;
}

bool Review::is_called_for(const OnlineNetwork& champion, DriftMonitor& monitor) const {
  const StreamJudges judges(sample, time, forgetting);
  return judges.rows.size() >= kLeastReviewed &&  // unlike after a file without rows
         monitor.calls_for_review(profile(*champion.features, judges));
}

std::optional<OnlineNetwork> Review::successor_of(const OnlineNetwork& champion,
                                                  DriftMonitor& monitor,
                                                  const UnsampledRows& unsampled) const {
  StreamJudges judges(sample, time, forgetting);
  std::optional<Challenger> found;
  if (search.detects()) {
    monitor.retries = 0;
    if (forgetting < 1) judges.drop_faded();
    found = tuned(judges.rows, judges.weights, search.network);
    learn_sample(found->network, sample.rows(time));
  } else {
    // A readout that remembers as much as the sample does is a fair match for a fit on that.
    const bool screened =
        forgetting >= sample.fading() && monitor.explained >= DriftMonitor::kBlind;
    found = contest(champion, judges, screened, unsampled);
  }
  if (!found) return std::nullopt;
  monitor.explained = found->explained;
  monitor.moments = profile(*found->network.features, judges).moments;
  return std::move(found->network);
}

}  // namespace elmcore
