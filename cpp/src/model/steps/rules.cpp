#include "model/steps/rules.hpp"

#include <cstring>
#include <memory>

#include "platform/threads.hpp"

namespace elmcore {
namespace {

constexpr std::string_view kRulesPrefix = "rules and ";

// A gate's line is used again once its last rule has read it, so that the lines stay in the cache.
template <class T, class Given>
std::vector<simd::RuleOnLines<T>> rules_on_lines(const std::vector<Rule<Given>>& rules,
                                                 std::int32_t& lines) {
  constexpr std::int32_t kUnread = 1;
  std::vector<Index> readers(2 * rules.size() + 1);
  for (const Rule<Given>& rule : rules) ++readers[rule.gate];
  std::vector<std::int32_t> line_of{0}, free;
  std::vector<simd::RuleOnLines<T>> placed;
  lines = kUnread + 1;
  const auto next_line = [&] {
    if (readers[line_of.size()] == 0) return line_of.emplace_back(kUnread);
    if (free.empty()) return line_of.emplace_back(lines++);
    line_of.push_back(free.back());
    free.pop_back();
    return line_of.back();
  };
  for (const Rule<Given>& rule : rules) {
    if (rule.gate > 0 && --readers[rule.gate] == 0) free.push_back(line_of[rule.gate]);
    placed.push_back({rule.column, line_of[rule.gate], next_line(), next_line(),
                      static_cast<T>(rule.start), static_cast<T>(rule.slope)});
  }
  return placed;
}

// The lanes run across rows or, for a few rows, across rules. Both ways give the same bits.
template <class T>
class RuleRunner {
 public:
  template <class Given>
  RuleRunner(const std::vector<Rule<Given>>& rules, Index inputs)
      : inputs_(inputs),
        count_(static_cast<Index>(rules.size())),
        starts_(count_),
        slopes_(count_) {
    on_lines_ = rules_on_lines<T>(rules, lines_);
    for (Index j = 0; j < count_; ++j) {
      const Rule<Given>& rule = rules[j];
      starts_[j] = static_cast<T>(rule.start);
      slopes_[j] = static_cast<T>(rule.slope);
      const Index parent = rule.parent();
      columns_.push_back(rule.column);
      gates_.push_back(static_cast<std::int32_t>(
          parent < 0 ? 2 * count_ : parent + (rule.gate % 2 ? 0 : count_)));
      if (parent >= runs_.back()) runs_.push_back(j);
    }
    runs_.push_back(count_);
  }

  Index scratch_size() const {
    return std::max(2 * count_ + 1, (inputs_ + simd::kRulesAtOnce + lines_ + 1) * kLine);
  }

  // Gives each row the first `wanted` rules.
  void run(const T* in, Index in_stride, Index rows, T* out, Index out_stride, Index wanted,
           T* scratch) const noexcept {
    const Index alone = rows % kLine < kFewRows ? rows % kLine : 0;
    void* aligned = scratch;
    std::size_t room = kLine * sizeof(T);
    std::align(room, 1, aligned, room);
    kernels<T>().rules_across_rows(on_lines_.data(), {in, rows - alone, inputs_, in_stride},
                                   {out, rows - alone, wanted, out_stride},
                                   static_cast<T*>(aligned));
    for (Index i = rows - alone; i < rows; ++i) {
      run_row(in + i * in_stride, scratch);
      std::copy_n(scratch, wanted, out + i * out_stride);
    }
  }

 private:
  using Values = Eigen::Array<T, Eigen::Dynamic, 1>;
  static constexpr Index kLine = Packed<T>::kLine, kFewRows = 3;

  // Leaves the rules at the start of `scratch`. What they leave of their gates follows, and a 1.
  void run_row(const T* x, T* scratch) const noexcept {
    const simd::RulesInRow<T> rules{columns_.data(), gates_.data(), starts_.data(), slopes_.data(),
                                    count_};
    scratch[2 * count_] = 1;
    for (std::size_t run = 1; run < runs_.size(); ++run)
      kernels<T>().rules_of_row(rules, runs_[run - 1], runs_[run], x, scratch);
  }

  Index inputs_, count_;
  std::int32_t lines_ = 0;
  std::vector<simd::RuleOnLines<T>> on_lines_;
  Values starts_, slopes_;
  std::vector<std::int32_t> columns_, gates_;
  std::vector<Index> runs_{0};  // the first rule of each run in which none is another's gate
};

// They are stored in the precision that runs them, if that holds their columns and gates exactly.
template <class Precision, class T>
void add_rules(Record& record, const std::vector<Rule<T>>& rules) {
  Matrix<double> table(rules.size(), 4);
  for (Index j = 0; j < table.rows(); ++j)
    table.row(j) << rules[j].column, rules[j].gate, rules[j].start, rules[j].slope;
  record.kind.insert(0, kRulesPrefix);
  const bool exact = (table.leftCols(2).array() < 1 << 24).all();
  exact ? record.add("rules", table.cast<Precision>()) : record.add("rules", table);
}

template <class T>
class PackedRules final : public Packed<T> {
 public:
  explicit PackedRules(const RuleLayer<double>& layer)
      : Packed<T>(layer.inputs(), layer.outputs()),
        dense_(layer.dense.packed<T>()),
        rules_(layer.rules),
        runner_(rules_, layer.inputs()) {}

  void apply(const T* in, Index rows, T* out, T* scratch) const noexcept override {
    // The dense layer's rows lie no farther apart, so they are moved from the last one on.
    dense_->apply(in, rows, out, scratch);
    for (Index i = rows - 1; i >= 0; --i) {
      T* row = out + i * this->out_stride;
      if (i > 0) std::memmove(row, out + i * dense_->out_stride, dense_->outputs * sizeof(T));
      this->pad(row, this->outputs);
    }
    runner_.run(in, this->in_stride, rows, out + dense_->outputs, this->out_stride,
                this->outputs - dense_->outputs, scratch);
  }

  Index scratch_size() const override { return runner_.scratch_size(); }
  Index work() const override { return dense_->work() + 4 * static_cast<Index>(rules_.size()); }
  Record record() const override {
    Record found = dense_->record();
    add_rules<T>(found, rules_);
    return found;
  }

 private:
  std::unique_ptr<const Packed<T>> dense_;
  std::vector<Rule<double>> rules_;
  RuleRunner<T> runner_;
};

}  // namespace

template <class T>
std::optional<RuleLayer<T>> RuleLayer<T>::read(Record& record, Index width) {
  if (record.kind.rfind(kRulesPrefix, 0) != 0) return std::nullopt;
  record.kind.erase(0, kRulesPrefix.size());
  std::optional<Layer<T>> dense = Layer<T>::read(record, width);
  if (!dense) refuse_damaged("it has a step of an unknown kind");
  RuleLayer layer{std::move(*dense), {}};
  const Matrix<double> table = record.take("rules", kAnyWidth, 4);
  std::vector<int> depths{0};  // of each gate
  for (const auto& line : table.rowwise()) {
    if (!is_index(line[0], layer.inputs()) || !is_index(line[1], static_cast<Index>(depths.size())))
      refuse_damaged("a rule names no column or gate");
    const Rule<T>& rule = layer.rules.emplace_back(
        Rule<T>{static_cast<std::int32_t>(line[0]), static_cast<std::int32_t>(line[1]),
                static_cast<T>(line[2]), static_cast<T>(line[3])});
    depths.resize(depths.size() + 2, depths[rule.gate] + 1);
    if (depths.back() > kDeepestRule) refuse_damaged("a rule is too deep");
  }
  return layer;
}

template <class T>
Record RuleLayer<T>::record() const {
  Record found = dense.record();
  add_rules<T>(found, rules);
  return found;
}

template <class T>
template <class Precision>
std::unique_ptr<const Packed<Precision>> RuleLayer<T>::packed() const {
  return std::make_unique<PackedRules<Precision>>(*this);
}

template <class T>
void RuleLayer<T>::apply(ConstView<T> in, Index first, View<T> out, Rounding rounding) const {
  const Index of_dense = std::clamp<Index>(dense.outputs() - first, 0, out.cols());
  if (of_dense > 0) dense.apply(in, first, out.leftCols(of_dense), rounding);
  const Index wanted = out.cols() - of_dense, count = outputs() - dense.outputs();
  if (wanted == 0) return;
  const RuleRunner<T> runner(rules, inputs());
  const Index skipped = first + of_dense - dense.outputs();
  parallel_ranges(in.rows(), count, [&](Index from, Index rows) {
    Vector<T> room(runner.scratch_size());
    Matrix<T> values(std::min(rows, Packed<T>::kLine), skipped + wanted);
    for (Index i = from; i < from + rows; i += values.rows()) {
      const Index some = std::min(values.rows(), from + rows - i);
      runner.run(in.row(i).data(), in.outerStride(), some, values.data(), values.cols(),
                 values.cols(), room.data());
      out.block(i, of_dense, some, wanted) = values.topRightCorner(some, wanted);
    }
  });
}

template <class T>
RuleLayer<T> RuleLayer<T>::chosen(const std::vector<Index>& nodes) const {
  std::vector<Index> of_dense;
  std::vector<Rule<T>> kept;
  std::vector<std::int32_t> places(rules.size());
  for (const Index node : nodes) {
    if (node < dense.outputs()) {
      of_dense.push_back(node);
      continue;
    }
    places[node - dense.outputs()] = static_cast<std::int32_t>(kept.size());
    Rule<T>& rule = kept.emplace_back(rules[node - dense.outputs()]);
    if (rule.gate > 0) rule.gate = 2 * places[rule.parent()] + 2 - rule.gate % 2;
  }
  return {dense.chosen(of_dense), std::move(kept)};
}

template struct RuleLayer<float>;
template struct RuleLayer<double>;
template std::unique_ptr<const Packed<float>> RuleLayer<double>::packed() const;
template std::unique_ptr<const Packed<double>> RuleLayer<double>::packed() const;

}  // namespace elmcore
