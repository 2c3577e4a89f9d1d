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

// The last rule is repeated until the bundles are full.
template <class T, class Given>
std::vector<Rule<Given>> in_whole_bundles(std::vector<Rule<Given>> rules) {
  while (rules.size() % simd::RuleBundle<T>::kSize != 0) rules.push_back(rules.back());
  return rules;
}

// The 1 that opens all gates lies just after the inputs, and the bundles' pages at `start`.
template <class T, class Given>
std::vector<simd::RuleBundle<T>> bundles_of(const std::vector<Rule<Given>>& rules, Index inputs,
                                            Index start) {
  using Bundle = simd::RuleBundle<T>;
  constexpr int kSize = Bundle::kSize, kPage = Bundle::kPage;
  const auto pages_of = [](const std::int32_t* places) -> typename Bundle::Pages {
    const auto [least, most] = std::minmax_element(places, places + kSize);
    return {*least - *least % kPage, *most - *most % kPage};
  };
  std::vector<Bundle> bundles(rules.size() / kSize);
  for (Index b = 0; b < static_cast<Index>(bundles.size()); ++b) {
    Bundle& bundle = bundles[b];
    int passes[kSize] = {};
    for (int j = 0; j < kSize; ++j) {
      const Rule<Given>& rule = rules[b * kSize + j];
      const Index parent = rule.parent();
      const Index passed = start + parent / kSize * kPage + parent % kSize;
      bundle.columns[j] = rule.column;
      bundle.gates[j] =
          static_cast<std::int32_t>(parent < 0 ? inputs : passed + (rule.gate % 2 ? 0 : kSize));
      bundle.starts[j] = static_cast<T>(rule.start);
      bundle.slopes[j] = static_cast<T>(rule.slope);
      passes[j] = parent < b * kSize ? 1 : passes[parent % kSize] + 1;
    }
    bundle.passes = *std::max_element(passes, passes + kSize);
    bundle.of_columns = pages_of(bundle.columns);
    bundle.of_gates = pages_of(bundle.gates);
  }
  return bundles;
}

// The lanes run across rows or, for a few rows, across rules. Both ways give the same bits.
template <class T>
class RuleRunner {
 public:
  template <class Given>
  RuleRunner(const std::vector<Rule<Given>>& given, Index inputs)
      : inputs_(inputs), pages_(round_up(inputs + 1, 2 * kLine)) {
    const std::vector<Rule<Given>> rules = in_whole_bundles<T>(given);
    on_lines_ = rules_on_lines<T>(rules, lines_);
    bundles_ = bundles_of<T>(rules, inputs, pages_);
  }

  // With those that fill the last bundle.
  Index count() const { return static_cast<Index>(on_lines_.size()); }
  Index scratch_size() const {
    return std::max(pages_ + 2 * count(), (inputs_ + simd::kRulesAtOnce + lines_) * kLine) + kLine;
  }

  // Gives each row its first rules or, with count() weights, the weighted sum of all.
  void run(simd::Block<const T> in, simd::Block<T> out, const T* weights,
           T* scratch) const noexcept {
    void* aligned = scratch;
    std::size_t room = kLine * sizeof(T);
    T* const numbers = static_cast<T*>(std::align(room, 1, aligned, room));
    const Index rows = in.rows;
    out.rows = in.rows -= rows % kLine < kFewRows ? rows % kLine : 0;
    if (in.rows > 0) {
      weights
          ? kernels<T>().sum_rules_across_rows(on_lines_.data(), weights, count(), in, out, numbers)
          : kernels<T>().rules_across_rows(on_lines_.data(), in, out, numbers);
    }
    for (Index i = in.rows; i < rows; ++i) {
      T* const to = out.data + i * out.stride;
      *std::copy_n(in.data + i * in.stride, inputs_, numbers) = 1;
      *to = kernels<T>().rules_of_row(bundles_.data(), weights, count(), numbers, numbers + pages_);
      for (Index j = 0; !weights && j < out.cols; j += kLine)
        std::copy_n(numbers + pages_ + 2 * j, std::min(kLine, out.cols - j), to + j);
    }
  }

 private:
  static constexpr Index kLine = Packed<T>::kLine, kFewRows = 3;

  Index inputs_, pages_;
  std::int32_t lines_ = 0;
  std::vector<simd::RuleOnLines<T>> on_lines_;
  std::vector<simd::RuleBundle<T>> bundles_;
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
        parts_(new Parts{layer.dense.packed<T>(), layer.rules, {layer.rules, layer.inputs()}}) {}
  PackedRules(const PackedRules& whole, const Vector<double>& weights)
      : Packed<T>(whole.inputs, whole.parts_->dense->outputs + 1),
        parts_(whole.parts_),
        weights_(Vector<T>::Zero(parts_->runner.count())) {
    weights_.head(weights.size()) = weights.cast<T>();
  }

  void apply(const T* in, Index rows, T* out, T* scratch) const noexcept override {
    const Packed<T>& dense = *parts_->dense;
    const Index stride = this->out_stride;
    // The dense layer's rows lie no farther apart, so they are moved from the last one on.
    dense.apply(in, rows, out, scratch);
    for (Index i = rows - 1; i >= 0; --i) {
      T* row = out + i * stride;
      if (i * stride > i * dense.out_stride)
        std::memmove(row, out + i * dense.out_stride, dense.outputs * sizeof(T));
      this->pad(row, this->outputs);
    }
    parts_->runner.run({in, rows, this->inputs, this->in_stride},
                       {out + dense.outputs, rows, this->outputs - dense.outputs, stride},
                       weights_.size() > 0 ? weights_.data() : nullptr, scratch);
  }

  Index scratch_size() const override { return parts_->runner.scratch_size(); }
  Index work() const override { return parts_->dense->work() + 4 * parts_->runner.count(); }
  Record record() const override {
    Record found = parts_->dense->record();
    add_rules<T>(found, parts_->rules);
    return found;
  }

 private:
  struct Parts {
    std::unique_ptr<const Packed<T>> dense;
    std::vector<Rule<double>> rules;
    RuleRunner<T> runner;
  };

  std::shared_ptr<const Parts> parts_;
  Vector<T> weights_;  // unless empty, the rules give one output, which is their weighted sum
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
      runner.run(plain(in.middleRows(i, some)), writable(values.topRows(some)), nullptr,
                 room.data());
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

template <class T>
std::unique_ptr<const Packed<T>> with_rules_summed(const Packed<T>& layer,
                                                   const Vector<double>& weights) {
  return std::make_unique<PackedRules<T>>(static_cast<const PackedRules<T>&>(layer), weights);
}

template std::unique_ptr<const Packed<float>> with_rules_summed(const Packed<float>&,
                                                                const Vector<double>&);
template std::unique_ptr<const Packed<double>> with_rules_summed(const Packed<double>&,
                                                                 const Vector<double>&);
template struct RuleLayer<float>;
template struct RuleLayer<double>;
template std::unique_ptr<const Packed<float>> RuleLayer<double>::packed() const;
template std::unique_ptr<const Packed<double>> RuleLayer<double>::packed() const;

}  // namespace elmcore
