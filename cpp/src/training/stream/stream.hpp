// A model that learns from rows as they come. Python and C both drive this.
//
// Most rows only update the readout and the sample. Slow work falls due at points that depend on
// the number of rows alone: in the warm-up, the choice of features, and at later checkpoints a
// review of them and calibration. So the model does not depend on how the rows were cut into
// chunks. A stream with fixed features that forgets nothing does that work at the end of a chunk
// instead, so that it does not depend on the order of its tasks.
#pragma once

#include <limits>
#include <optional>

#include "training/stream/review.hpp"
#include "training/stream/threshold.hpp"

namespace elmcore {

// Throws std::invalid_argument unless `y` has this many rows of finite targets, or of class
// numbers.
void check_targets(const Table& y, Index rows, const TargetKind& kind);

// It is not safe to share among threads.
class Stream {
 public:
  // What slow work has found, on the stream as it was then.
  struct Findings {
    std::shared_ptr<const void> epoch;
    double time, count, floor;
    DriftMonitor monitor;
    std::optional<OnlineNetwork> successor = {};
    std::optional<Calibration> calibration = {};
    bool needs_double = false, keeps_odds = false;
    std::optional<double> alpha = {};
  };

  // An OS-ELM or a detector, whose features come from its first `warm_up` rows. Throws
  // std::invalid_argument for an option out of range.
  Stream(Index inputs, TargetKind kind, double forgetting, FeatureSearch search, Index warm_up);
  // One that keeps these features.
  explicit Stream(OnlineNetwork network);

  // Learns a chunk, and does the slow work that falls due, unless that is `deferred`. Work needs a
  // copy: the stream that has learned the chunk is then returned, and this one stays as it was, as
  // it does after any exception. `weights` is null, or has one for each row. `subjects`, which are
  // for a first chunk, are as in Targets. `name` is that of x.
  [[nodiscard]] std::optional<Stream> learn(const Table& x, const Table& y, const double* weights,
                                            const std::int64_t* subjects = nullptr,
                                            bool deferred = false, const char* name = "X");
  // The same for a stream that is a copy already, which an exception may spoil.
  void learn_on_copy(const Table& x, const Table& y, const double* weights);

  // Makes room, so that the next `rows` may come by `step`.
  void reserve(Index rows = std::numeric_limits<Index>::max());
  // Learns up to 16 rows in memory without an allocation, a lock or slow work. If it cannot, as
  // for bad input, it returns false and changes nothing.
  bool step(const Table& x, const Table& y, const double* weights) noexcept;

  // Rows of positive weight, until slow work is due. It is not positive once that is so.
  Index rows_until_due() const noexcept;
  // Whether `learn` would do slow work for a chunk with these targets, which need not be valid.
  bool calls_for_work(const Table& y, const double* weights) const;
  // Does that work, on a copy, while the original may go on.
  Findings work() { return work(true, nullptr); }
  // Has it take effect, unless other work has since.
  void apply(Findings findings);

  // Steps only track a detector's threshold. This estimates it anew, if it is stale.
  void refresh_threshold();

  // These three throw std::invalid_argument if they cannot be exact. The first two give a stream
  // that keeps its features for good. Streams that merge have the same classes.
  Stream empty_copy() const;
  Stream merged(Stream other) const;  // whose rows count as the later ones
  Stream without(const Table& x, const Table& y, const double* weights) const;

  // As OnlineNetwork::renumber_classes. Throws std::invalid_argument unless the places fit.
  void renumber_classes(const std::vector<Index>& places, Index classes);
  // For a column that has been empty so far.
  void set_types(std::vector<CellType> types);

  Index inputs() const { return inputs_; }
  Index extended_inputs() const { return inputs_ + means_.width(); }
  const TargetKind& kind() const { return kind_; }
  double forgetting() const { return forgetting_; }
  // The rows so far, whatever their weight.
  double time() const { return time_; }
  // Rows of positive weight. The last choice of features may come later, if it is deferred.
  Index warm_up_left() const;
  bool is_empty() const { return !network_ || network_->total_weight() == 0; }
  bool is_warm() const noexcept { return warm_up_ == 0; }
  const std::optional<FeatureSearch>& search() const { return search_; }
  const StreamSample& sample() const { return sample_; }
  // Null until features have been chosen.
  OnlineNetwork* network() noexcept { return network_ ? &*network_ : nullptr; }
  const OnlineNetwork* network() const noexcept { return network_ ? &*network_ : nullptr; }
  // These need a network. Its plan is for extended rows, and theirs for the table's.
  Model model() const;
  // The same or, for a detector, its scoring_model. A file holds this one.
  Model answering_model();
  std::optional<ColumnPlan> plan(bool with_means) const;
  Matrix<double> encoded(const Table& cells) const;
  // After `reserve`; see OnlineNetwork.
  std::optional<Fault> predict(const Table& x, Sink sink, Index row) noexcept;
  Vector<double> leverages(const Table& encoded) const;

  // The arrays that let it go on behind its network's model, as docs/format.md names them, and the
  // way back, which throws BadModelFile. No work may be due. Its rows enter at `first_step`.
  Record state(bool keep_rows, Index first_step = 0);
  static Stream restored(Model model, Record state);

  std::optional<OutlierThreshold> threshold;  // of a detector
  // Empty if the sums hold each row as it came. Otherwise they do only from this time on.
  std::optional<double> exact_from;

 private:
  static StreamSample empty_sample(Index inputs, const TargetKind& kind, double forgetting,
                                   bool reviewed, Index warm_up, double count);
  void check(const Table& x, const Table& y, const char* name) const;
  void advance(const Table& x, const Table& y, Weights weights, const std::int64_t* subjects,
               bool works);
  void learn_extended(const Table& x, const Table& y, Weights weights, const std::int64_t* subjects,
                      bool works);
  bool step_extended(const Table& x, Weights weights) noexcept;
  void skip_needless_work(double last_count, bool with_subjects);
  void schedule(double count);
  bool works_after_chunks() const;
  std::vector<bool> fresh_classes(const Table& y, Weights weights) const;
  void follow_alpha(bool may_descend = true);
  void fix_features();
  void judge_anew();
  StreamFeatures lasting_features() const;
  bool learns_categories() const;
  bool sample_is_complete() const;
  Findings work(bool calibrates, const std::int64_t* subjects);
  void take_over(OnlineNetwork successor, const Findings& findings);
  Review review() const { return {*search_, kind_, forgetting_, means_, sample_, time_}; }

  Index inputs_;
  TargetKind kind_;
  double forgetting_, time_ = 0;
  std::optional<FeatureSearch> search_;
  Index warm_up_ = 0;  // its length, until it is over
  CategoryMeans means_;
  StreamSample sample_;
  UnsampledRows unsampled_;
  DriftMonitor monitor_;
  std::optional<OnlineNetwork> network_;
  double next_tuning_ = 0, next_checkpoint_ = 0;  // as counts of the sample
  std::shared_ptr<const void> epoch_;             // a new one whenever findings go out of date
  Matrix<double> few_rows_, few_targets_;         // of a step
};

// The entries of a file. The stream's rows enter at the model's step `first_step`.
void write_stream(ModelWriter& file, Stream& stream, Index first_step, bool keep_rows);

struct StoredStream {
  Chain<double> front;  // the steps before those of the stream
  Model model;          // from there on
  Record state;
};
// Throws std::invalid_argument if the file has no online state.
StoredStream read_stream(ModelFile& file);

}  // namespace elmcore
