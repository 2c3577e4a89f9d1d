#include "training/engine/host.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "solvers/dual_form.hpp"
#include "solvers/ridge.hpp"

namespace elmcore {
namespace {

// Calls visit(col, value, weight) for the numbers in rows of positive weight. A column's zeros come
// as one.
template <class Visit>
void for_sparse_numbers(const Table& x, Weights weights, const Visit& visit) {
  const auto [starts, cols, values] = x.nonzeros;
  Vector<double> zero_weights = Vector<double>::Constant(x.cols, weights.total(x.rows));
  std::vector<Index> counts(x.cols);
  Index present = 0;
  for (Index i = 0; i < x.rows; ++i) {
    if (weights[i] == 0) continue;
    ++present;
    for (auto k = starts[i]; k < starts[i + 1]; ++k) {
      visit(cols[k], values[k], weights[i]);
      zero_weights[cols[k]] -= weights[i];
      ++counts[cols[k]];
    }
  }
  for (Index j = 0; j < x.cols; ++j) {
    if (counts[j] < present) visit(j, 0.0, std::max(zero_weights[j], 0.0));
  }
}

Moments sparse_moments(const Scaling& scaling, const Table& x, Weights weights) {
  const auto scaled = [&](Index j, double value) {
    return (value - scaling.offset[j]) * scaling.scale[j];
  };
  const double total = weights.total(x.rows);
  Moments moments{RowVector<double>::Zero(x.cols), RowVector<double>::Zero(x.cols)};
  for_sparse_numbers(x, weights, [&](Index j, double value, double weight) {
    moments.mean[j] += weight / total * scaled(j, value);
  });
  for_sparse_numbers(x, weights, [&](Index j, double value, double weight) {
    moments.variance[j] += weight / total * std::pow(scaled(j, value) - moments.mean[j], 2);
  });
  return moments;
}

// The targets and one more column, the roots of the weights, through which the normal equations
// also yield the sums of the features.
template <class T>
class WithRoots final : public Source<T> {
 public:
  WithRoots(const Source<T>& targets, Weights weights) : targets_(targets), weights_(weights) {}
  Index rows() const override { return targets_.rows(); }
  Index cols() const override { return targets_.cols() + 1; }
  void read(Index row, Index col, View<T> out) const override {
    const Index plain = std::min(out.cols(), targets_.cols() - col);
    targets_.read(row, col, out.leftCols(plain));
    for (Index i = 0; plain < out.cols() && i < out.rows(); ++i) {
      out(i, plain) = static_cast<T>(std::sqrt(weights_[row + i]));
    }
  }

 private:
  const Source<T>& targets_;
  Weights weights_;
};

template <class Sum, class T>
NormalEquations<Sum> sum_here(const EquationRequest<T>& request, const Source<Sum>& features,
                              const Source<Sum>* targets, Weights weights) {
  const Centred<Sum> left(features, request.centre, weights);
  if (!targets)
    return {normal_equations<Sum>(left, nullptr, request.rounding, request.known).gram, {}};
  const Centred<Sum> centred(*targets, request.target_centre, weights);
  const WithRoots<Sum> right(centred, weights);
  NormalEquations<Sum> equations =
      normal_equations<Sum>(left, &right, request.rounding, request.known, request.noise);
  RowVector<double> means(right.cols());
  means << column_moments(*targets, weights).mean - centred.centre(), 1;
  equations.cross.conservativeResize(left.cols() + 1, Eigen::NoChange);
  equations.cross.bottomRows(1) = (weights.total(left.rows()) * means).template cast<Sum>();
  return equations;
}

Extent extent_here(const Table& table, Weights weights, const std::string& name) {
  constexpr double kMost = std::numeric_limits<double>::max();
  const auto refuse_bad_numbers = [&] {
    if (largest_finite_magnitude(table, name) > kMost / 4)
      throw std::invalid_argument(name + " holds numbers too large to subtract in float64");
  };
  const Extent empty{RowVector<double>::Constant(table.cols, kMost),
                     RowVector<double>::Constant(table.cols, -kMost)};
  Extent extent = empty;
  if (table.sparse()) {
    refuse_bad_numbers();
    for_sparse_numbers(table, weights, [&](Index j, double value, double) {
      extent.low[j] = std::min(extent.low[j], value);
      extent.high[j] = std::max(extent.high[j], value);
    });
    return extent;
  }
  std::mutex mutex;
  bool suspect = false;
  parallel_ranges(table.rows, table.cols, [&](Index first, Index count) {
    Matrix<double> block(count, table.cols);
    table.read<double>(first, 0, block);
    Extent here = empty;
    kernels<double>().widen(plain(block), weights.values ? weights.values + first : nullptr,
                            here.low.data(), here.high.data());
    const bool fine = kernels<double>().largest_magnitude(block.data(), block.size()) <= kMost / 4;
    const std::lock_guard<std::mutex> lock(mutex);
    suspect = suspect || !fine;
    extent.low = extent.low.cwiseMin(here.low);
    extent.high = extent.high.cwiseMax(here.high);
  });
  if (suspect) refuse_bad_numbers();
  return extent;
}

// In place, so that keeping a factor never raises the peak of memory.
template <class T>
Matrix<T> packed_lower(Matrix<T> square) {
  const Index size = square.rows();
  square.resize(size * size, 1);
  for (Index i = 1; i < size; ++i)
    std::memmove(&square(i * (i + 1) / 2, 0), &square(i * size, 0), (i + 1) * sizeof(T));
  square.conservativeResize(size * (size + 1) / 2, 1);
  return square;
}

template <class T, class Sum>
class HostGram final : public Gram<T, Sum> {
 public:
  HostGram(const Engine<T, Sum>& engine, const Table& x) : engine_(engine), x_(x) {}

  Matrix<Sum> add_columns(EquationRequest<T> request, Weights weights) override {
    const Index known = request.known = held_.sums.rows(), nodes = request.features.outputs();
    held_.lower = {};
    auto [more, cross] = engine_.equations(request, weights);
    if (known > 0) {
      Matrix<Sum> all = allocate<Sum>(nodes, nodes, "the normal equations");
      all.topRows(known) << held_.sums, Matrix<Sum>::Zero(known, nodes - known);
      all.bottomRows(nodes - known) = more;
      more = std::move(all);
    }
    held_.sums = std::move(more);
    return std::move(cross);
  }

  RowVector<double> add_rows(const Chain<T>& features, Index first, Weights weights,
                             ConstView<Sum> prior, Matrix<Sum>& sketched) override {
    held_.lower = {};
    if (first == 0)
      (held_.sums = allocate<Sum>(x_.rows, x_.rows, "the normal equations")).setZero();
    RowVector<double> means(features.outputs() - first);
    const ChainSource<T> hidden(features, x_);
    Stage stage("normal equations", static_cast<double>(means.size()));
    for_col_blocks(Tail<Sum, T>(hidden, first), [&](Index col, View<Sum> block) {
      const TableSource<Sum> held(Table::of(block));
      const Centred<Sum> centred(held, column_moments(held, weights).mean, weights);
      centred.read(0, 0, block);
      means.segment(col, block.cols()) = centred.centre();
      multiply_lower<Sum>(block, block.transpose(), held_.sums, Update::kAdd);
      if (prior.size() > 0)
        multiply<Sum>(block, prior.middleRows(col, block.cols()), sketched, Update::kAdd);
      stage.advance(static_cast<double>(block.cols()));
    });
    stage.finish();
    return means;
  }

  Square<Sum>& square() override { return held_; }

  Matrix<double> scores_and_squares(CentredOutput<T> a, const Table& x,
                                    const Matrix<Sum>& weights) const override {
    const ChainSource<T> narrow(a.chain, x);
    const Tail<Sum, T> output(narrow);
    Matrix<double> found(x.rows, weights.cols() + 1);
    for_row_blocks(Centred<Sum>(output, a.centre, {}), [&](Index row, View<Sum> block) {
      found.block(row, 0, block.rows(), weights.cols()) =
          product<Sum>(block, weights).template cast<double>();
      held_.solve(block, false);
      for (Index i = 0; i < block.rows(); ++i)
        found(row + i, weights.cols()) =
            kernels<Sum>().dot(&block(i, 0), &block(i, 0), block.cols());
    });
    return found;
  }

  Pager::Page take_factor() override { return page_of(packed_lower(std::move(held_.lower))); }

 private:
  const Engine<T, Sum>& engine_;
  const Table& x_;
  HeldSquare<Sum> held_;
};

template <class T, class Sum>
class HostEngine : public Engine<T, Sum> {
  using Base = Engine<T, Sum>;

 public:
  explicit HostEngine(Table x) : x_(std::move(x)) {}

  bool remote() const override { return false; }

  void require_room(Index size, Index terms, double bytes, const std::string& what) const override {
    const auto side = static_cast<double>(size);
    require_memory(side * side * ProductSum<T>::bytes_per_number(terms) + bytes, what);
  }

  Pager::Page subset(const std::vector<Index>& rows) const override { return copy_rows(x_, rows); }

  Extent extent(Weights weights, const std::string& name) const override {
    return extent_here(x_, weights, name);
  }

  Moments moments(const Chain<T>& chain, Weights weights) const override {
    if (x_.sparse() && chain.steps.size() == 1) return sparse_moments(chain.scaling(), x_, weights);
    return column_moments(ChainSource<T>(chain, x_), weights);
  }

  typename Base::Projections project(const std::vector<Index>& rows, const Scaling& scaling,
                                     const RowVector<double>& direction) const override {
    Vector<double> found(rows.size());
    for_picked_rows(x_, rows, [&](Index i, const Matrix<double>& values) {
      found[i] = (values.row(0) - scaling.offset).cwiseProduct(scaling.scale).dot(direction);
    });
    return {std::move(found), 0};
  }

  NormalEquations<Sum> equations(const EquationRequest<T>& request,
                                 Weights weights) const override {
    const ChainSource<T> features(request.features, x_,
                                  std::is_same_v<Sum, float> ? request.rounding : Rounding::kNone);
    if constexpr (std::is_same_v<Sum, T>) {
      return sum_here<Sum>(request, features, request.targets, weights);
    } else {
      const Widened targets(request.targets ? *request.targets : features);
      return sum_here<Sum>(request, Widened(features), request.targets ? &targets : nullptr,
                           weights);
    }
  }

  NormalEquations<T> products(CentredOutput<T> a, CentredOutput<T> b,
                              Weights weights) const override {
    const ChainSource<T> left(a.chain, x_), right(b.chain, x_);
    const Centred<T> centred(right, b.centre, weights);
    return normal_equations<T>(Centred<T>(left, a.centre, weights), &centred);
  }

  Matrix<Sum> gram_times(CentredOutput<T> a, const Matrix<Sum>& right,
                         Weights weights) const override {
    const ChainSource<T> narrow(a.chain, x_);
    const Tail<Sum, T> output(narrow);
    ProductSum<Sum> sum(right.rows(), right.cols(), false);
    for_row_blocks(Centred<Sum>(output, a.centre, weights), [&](Index, View<Sum> block) {
      sum.add(block.transpose(), product<Sum>(block, right));
    });
    return sum.take();
  }

  void add_transposed_times(CentredOutput<T> a, Matrix<Sum> right, Weights weights,
                            Matrix<Sum>& out) const override {
    const ChainSource<T> narrow(a.chain, x_);
    const Tail<Sum, T> output(narrow);
    for_col_blocks(Centred<Sum>(output, a.centre, weights), [&](Index col, View<Sum> block) {
      multiply<Sum>(block.transpose(), right, out.middleRows(col, block.cols()), Update::kAdd);
    });
  }

  std::unique_ptr<Gram<T, Sum>> gram() const override {
    return std::make_unique<HostGram<T, Sum>>(*this, x_);
  }

  typename Base::KernelMatrix kernel_matrix(const Chain<T>& chain, Weights weights) const override {
    CentredKernel<T> kernel(ChainSource<T>(chain, x_), weights);
    return {std::make_unique<HeldSquare<T>>(std::move(kernel.gram)), std::move(kernel.mean)};
  }

  Matrix<T> ridge_between(CentredOutput<T> a, CentredOutput<T> b, Weights weights,
                          double alpha) const override {
    return ridge_to(a, ChainSource<T>(b.chain, x_), b.centre, weights, alpha).weights;
  }

  typename Base::RidgeFit ridge_to(CentredOutput<T> a, const Source<T>& targets,
                                   const RowVector<double>& target_centre, Weights weights,
                                   double alpha) const override {
    const ChainSource<T> output(a.chain, x_);
    const Centred<T> left(output, a.centre, weights), right(targets, target_centre, weights);
    return {ridge<T>(left, right, alpha), left.centre(), right.centre()};
  }

  std::unique_ptr<RidgeSteps> ridge_steps(CentredOutput<float> a, Weights weights,
                                          Pager::Page* inputs) const override {
    const auto steps_on = [&](const Chain<float>& chain, const Table& x) {
      const ChainSource<float> hidden(chain, x, Rounding::kAllowed);
      return host_ridge_steps(Centred<float>(hidden, a.centre, weights));
    };
    if (!inputs) return steps_on(a.chain, x_);
    const Chain<float> front = a.chain.without_last_layer();
    *inputs = page_of(read_all(ChainSource<float>(front, x_), "X"));
    Chain<float> last(Scaling::none(inputs->rows.cols));
    last.add(a.chain.layer(-1));
    return steps_on(last, inputs->rows);
  }

  std::unique_ptr<LayerDescent> descent(DenoisingLayer<T>& layer, const Chain<T>& front,
                                        const StepOptions& options, double learning_rate,
                                        Index most_rows) const override {
    return host_descent(layer, front, x_, options, learning_rate, most_rows);
  }

 private:
  const Table x_;
};

template <class T, class Sum>
class ClusterEngine final : public HostEngine<T, Sum> {
 public:
  ClusterEngine(const Table& x, const Partitions& partitions)
      : HostEngine<T, Sum>(x), partitions_(partitions) {}

  bool remote() const override { return true; }

  Table place_targets(const Matrix<double>& values) const override {
    return partitions_.place_targets(values);
  }

  Extent extent(Weights weights, const std::string& name) const override {
    return partitions_.extent(weights, name);
  }

  Moments moments(const Chain<T>& chain, Weights weights) const override {
    return partitions_.moments(&chain, weights);
  }

  NormalEquations<Sum> equations(const EquationRequest<T>& request,
                                 Weights weights) const override {
    return std::get<NormalEquations<Sum>>(
        partitions_.equations(&request, weights, std::is_same_v<Sum, double>));
  }

 private:
  const Partitions& partitions_;
};

}  // namespace

template <class T, class Sum>
std::unique_ptr<Engine<T, Sum>> host_engine(const Table& x) {
  return std::make_unique<HostEngine<T, Sum>>(x);
}

template <class T, class Sum>
std::unique_ptr<Engine<T, Sum>> cluster_engine(const Table& x, const Partitions& partitions) {
  return std::make_unique<ClusterEngine<T, Sum>>(x, partitions);
}

#define ELMCORE_INSTANTIATE(T, Sum)                                   \
  template std::unique_ptr<Engine<T, Sum>> host_engine(const Table&); \
  template std::unique_ptr<Engine<T, Sum>> cluster_engine(const Table&, const Partitions&);
ELMCORE_INSTANTIATE(float, float)
ELMCORE_INSTANTIATE(float, double)
ELMCORE_INSTANTIATE(double, double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
