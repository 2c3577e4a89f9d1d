#include "training/engine/device.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "data/random.hpp"
#include "platform/threads.hpp"
#include "solvers/low_rank_inverse.hpp"

namespace elmcore {
namespace {

template <class T>
Matrix<T> matrix_of(const Pager::Page& page) {
  return read_all(TableSource<T>(page.rows), "a result");
}

template <class T>
Side side_of(CentredOutput<T> output) {
  return Side::of(output.chain, output.centre);
}

Table weights_on(const Device& device, Weights weights) {
  return weights.values ? Table::of(Vector<double>::Map(weights.values, device.rows())) : Table{};
}

// From which FISTA seeks the largest eigenvalue.
template <class T>
Matrix<T> power_probe(Index size) {
  return bell_matrix<T>(1, size, Random(0));
}

Table row_numbers(const Index* rows, Index count) {
  return {reinterpret_cast<const std::byte*>(rows),
          sizeof(Index) == 8 ? Element::kInt64 : Element::kInt32,
          1,
          count,
          0,
          sizeof(Index)};
}

template <class T>
class DeviceSquare final : public Square<T> {
 public:
  explicit DeviceSquare(const Device& device) : remote_(device.make("square", {sizeof(T) == 4})) {}

  const Backend& remote() const { return *remote_; }

  double trace() const override { return matrix_of<double>(remote_->call("trace", {})[0])(0); }

  bool factor(const Vector<T>& u, const Vector<T>& v, double alpha, bool consume) override {
    const auto found = remote_->call("factor", {Table::of(u), Table::of(v), alpha, consume});
    return matrix_of<double>(found[0])(0) > 0;
  }

  void solve(View<T> rows, bool transposed) const override {
    TableSource<T>(remote_->call("solve", {Table::of(rows), transposed})[0].rows).read(0, 0, rows);
  }

 private:
  std::shared_ptr<const Backend> remote_;
};

template <class T, class Sum>
class DeviceGram final : public Gram<T, Sum> {
 public:
  explicit DeviceGram(const Device& device) : device_(device), square_(device) {}

  Matrix<Sum> add_columns(EquationRequest<T> request, Weights weights) override {
    const Side a = Side::of(request.features, request.centre);
    const Side b = Side::of(read_all(*request.targets, "y"), request.target_centre);
    // Tensor cores may then round the features, though not for the result.
    coarse_ = sizeof(Sum) == 4 && request.rounding == Rounding::kAllowed;
    return matrix_of<Sum>(
        square_.remote().call("add_columns", {&a, &b, weights_on(device_, weights), coarse_})[0]);
  }

  RowVector<double> add_rows(const Chain<T>& features, Index first, Weights weights,
                             ConstView<Sum> prior, Matrix<Sum>& sketched) override {
    const Side a = Side::of(features);
    const auto found = square_.remote().call(
        "add_rows", {&a, first, weights_on(device_, weights), Table::of(prior)});
    if (prior.size() > 0) sketched += matrix_of<Sum>(found[1]);
    return matrix_of<double>(found[0]);
  }

  bool coarse() const override { return coarse_; }
  Square<Sum>& square() override { return square_; }

  Matrix<double> scores_and_squares(CentredOutput<T> a, const Table& x,
                                    const Matrix<Sum>& weights) const override {
    const Side side = side_of(a);
    return matrix_of<double>(
        square_.remote().call("scores_and_squares", {&side, x, Table::of(weights)})[0]);
  }

  Pager::Page take_factor() override { return square_.remote().call("packed", {})[0]; }

 private:
  const Device& device_;
  DeviceSquare<Sum> square_;
  bool coarse_ = false;
};

class DeviceRidgeSteps final : public RidgeSteps {
 public:
  DeviceRidgeSteps(const Device& device, CentredOutput<float> a, Weights weights)
      : cols_(a.centre.size()) {
    const Side side = side_of(a);
    remote_ = device.make("byte_ridge", {&side, weights_on(device, weights), simd::kByteRows});
  }

  Index cols() const override { return cols_; }
  double noise() const override { return matrix_of<double>(remote_->call("noise", {})[0])(0); }

  std::optional<Start> start(const IteratedProblem& problem) override {
    const detail::LowRankInverse::Plan plan(problem.b.cols(), cols_);
    const auto remainder =
        remote_->call("precondition", {row_numbers(plan.rows.data(), plan.scales.size()),
                                       Table::of(plan.scales), plan.rank, problem.alpha});
    if (remainder.empty()) return std::nullopt;
    const auto held = static_cast<Index>(problem.held.size());
    const auto spread = remote_->call(
        "start", {Table::of(problem.b), held > 0 ? row_numbers(problem.held.data(), held) : Table{},
                  problem.alpha, problem.hinge ? double{IteratedProblem::kLeak} : 1.0,
                  problem.hinge ? IteratedProblem::kHingePasses : Index{1}});
    no_scores_.resize(0, problem.b.rows());
    return Start{matrix_of<double>(remainder[0])(0), matrix_of<double>(spread[0])(0)};
  }

  double step() override { return matrix_of<double>(remote_->call("step", {})[0])(0); }
  void set_alpha(double alpha) override { remote_->call("set_alpha", {alpha}); }
  void admit_held_rows() override { remote_->call("admit_held_rows", {}); }

  Matrix<float> held_scores() const override {
    const auto found = remote_->call("held_scores", {});
    return found.empty() ? no_scores_ : matrix_of<float>(found[0]);
  }

  IteratedSolution solution() const override {
    const auto found = remote_->call("solution", {});
    return {matrix_of<float>(found[0]), matrix_of<double>(found[1]), {}};
  }

 private:
  const Index cols_;
  std::shared_ptr<const Backend> remote_;
  Matrix<float> no_scores_;  // if no row is held
};

// The noise is drawn here. It is affine, so what it makes of zeros and of ones tells all.
template <class T>
class DeviceDescent final : public LayerDescent {
 public:
  DeviceDescent(DenoisingLayer<T>& layer, const Chain<T>& front, const Device& device,
                const StepOptions& options, double rate, Index most_rows)
      : layer_(layer),
        options_(options),
        rate_(rate),
        noisy_(allocate<T>(2 * most_rows, layer.inputs(), "a batch of this batch_size")) {
    const Side input = Side::of(front);
    Backend::Arguments arguments{&input, options.sparsity, options.sparsity_weight, options.adam};
    for (const Matrix<T>* part : parts()) arguments.emplace_back(Table::of(*part));
    remote_ = device.make("descent", arguments);
  }

  double step(const Index* rows, Index count, Random noise, bool learns) override {
    const Index width = layer_.inputs();
    parallel_ranges(count, 8 * width, [&](Index first, Index size) {
      for (const Index value : {0, 1}) {
        const RowVector<T> clean = RowVector<T>::Constant(width, static_cast<T>(value));
        for (Index i = first; i < first + size; ++i)
          kernels<T>().corrupt(options_.corruption, clean.data(), &noisy_(value * count + i, 0),
                               width, noise.spawn(static_cast<std::uint64_t>(i)));
      }
    });
    const Stride stride = learns ? stride_of(options_, rate_, ++layer_.steps) : Stride{0, 0};
    const Table places = row_numbers(rows, count);
    return matrix_of<double>(remote_->call(
        "step", {places, Table::of(noisy_.topRows(2 * count)), stride.rate, stride.epsilon})[0])(0);
  }

  void fetch() override {
    const std::vector<Pager::Page> found = remote_->call("parts", {});
    for (std::size_t i = 0; i < found.size(); ++i) *parts()[i] = matrix_of<T>(found[i]);
  }

 private:
  std::array<Matrix<T>*, 6> parts() const {
    auto &encoder = layer_.encoder, &decoder = layer_.decoder;
    return {&encoder.values, &encoder.mean, &encoder.square,
            &decoder.values, &decoder.mean, &decoder.square};
  }

  DenoisingLayer<T>& layer_;
  const StepOptions options_;
  const double rate_;
  Matrix<T> noisy_;
  std::shared_ptr<const Backend> remote_;
};

template <class T, class Sum>
class DeviceEngine final : public Engine<T, Sum> {
  using Base = Engine<T, Sum>;

 public:
  explicit DeviceEngine(std::shared_ptr<const Device> device) : device_(std::move(device)) {}

  bool remote() const override { return false; }

  void require_room(Index size, Index, double bytes, const std::string& what) const override {
    const auto side = static_cast<double>(size);
    device_->call("require", {sizeof(T) * side * side, what});
    require_memory(bytes, what);
  }

  Pager::Page subset(const std::vector<Index>& rows) const override {
    return {0, device_->subset(rows), nullptr};
  }

  Extent extent(Weights weights, const std::string&) const override {
    const Matrix<double> both = ask<double>("extent", {table_of(weights)});
    return {both.row(0), both.row(1)};
  }

  Moments moments(const Chain<T>& chain, Weights weights) const override {
    const Side a = Side::of(chain);
    const Matrix<double> both = ask<double>("moments", {&a, table_of(weights)});
    return {both.row(0), both.row(1)};
  }

  typename Base::Projections project(const std::vector<Index>& rows, const Scaling& scaling,
                                     const RowVector<double>& direction) const override {
    Chain<double> projection(Scaling{scaling.offset, scaling.scale});
    projection.add({direction.transpose(), RowVector<double>::Zero(1)});
    // A device may sum equal rows in different orders.
    return {output_to_keep(projection)(rows, 0),
            1e-14 * std::sqrt(static_cast<double>(direction.size()))};
  }

  Matrix<double> output_to_keep(const Chain<double>& chain) const override {
    const Side a = Side::of(chain);
    return ask<double>("values", {&a});
  }

  NormalEquations<Sum> equations(const EquationRequest<T>& request,
                                 Weights weights) const override {
    const Side a = Side::of(request.features, request.centre);
    const Index size = request.centre.size(), known = request.known;
    NormalEquations<Sum> sums{
        bordered<Sum>(a, nullptr, weights).block(known, 0, size - known, size), {}};
    if (!request.targets) return sums;
    const Side b = Side::of(read_all(*request.targets, "y"), request.target_centre);
    sums.cross = bordered<Sum>(a, &b, weights);
    return sums;
  }

  NormalEquations<T> products(CentredOutput<T> a, CentredOutput<T> b,
                              Weights weights) const override {
    const Side left = side_of(a), right = side_of(b);
    const Index size = a.chain.outputs();
    return {bordered<T>(left, nullptr, weights).topLeftCorner(size, size),
            bordered<T>(left, &right, weights).topLeftCorner(size, b.chain.outputs())};
  }

  Matrix<Sum> gram_times(CentredOutput<T> a, const Matrix<Sum>& right,
                         Weights weights) const override {
    return bordered<Sum>(side_of(a), nullptr, weights, Table::of(right))
        .topLeftCorner(right.rows(), right.cols());
  }

  void add_transposed_times(CentredOutput<T> a, Matrix<Sum> right, Weights weights,
                            Matrix<Sum>& out) const override {
    // The back end's products weigh each row in full.
    for (Index i = 0; i < right.rows(); ++i)
      right.row(i) *= static_cast<Sum>(weights[i] > 0 ? 1 / std::sqrt(weights[i]) : 0);
    const Side b = Side::of(std::move(right));
    out += bordered<Sum>(side_of(a), &b, weights).topLeftCorner(out.rows(), out.cols());
  }

  std::unique_ptr<Gram<T, Sum>> gram() const override {
    return std::make_unique<DeviceGram<T, Sum>>(*device_);
  }

  typename Base::KernelMatrix kernel_matrix(const Chain<T>& chain, Weights weights) const override {
    auto square = std::make_unique<DeviceSquare<T>>(*device_);
    const Side a = Side::of(chain);
    const auto found = square->remote().call("set_kernel", {&a, table_of(weights)});
    return {std::move(square), matrix_of<double>(found[0])};
  }

  Matrix<T> ridge_between(CentredOutput<T> a, CentredOutput<T> b, Weights weights,
                          double alpha) const override {
    return ridge_of(side_of(a), side_of(b), weights, alpha);
  }

  typename Base::RidgeFit ridge_to(CentredOutput<T> a, const Source<T>& targets,
                                   const RowVector<double>& target_centre, Weights weights,
                                   double alpha) const override {
    return {ridge_of(side_of(a), Side::of(read_all(targets, "y"), target_centre), weights, alpha),
            a.centre, target_centre};
  }

  std::unique_ptr<RidgeSteps> ridge_steps(CentredOutput<float> a, Weights weights,
                                          Pager::Page* inputs) const override {
    if (inputs) {
      const Side front = Side::of(a.chain.without_last_layer());
      *inputs = device_->call("values", {&front})[0];
    }
    return std::make_unique<DeviceRidgeSteps>(*device_, a, weights);
  }

  std::optional<Table> beside(const std::vector<Index>& rows) const override {
    return device_->subset(rows);
  }

  std::optional<LeaveOneOut<T>> leave_one_out(const Chain<T>& chain, const Matrix<T>& targets,
                                              Weights weights) const override {
    const Side a = Side::of(chain);
    const auto remote = device_->make("leave_one_out", {&a, Table::of(targets), table_of(weights)});
    const auto predictions = [remote](double alpha) -> std::optional<Matrix<double>> {
      const auto found = remote->call("predictions", {alpha});
      if (found.empty()) return std::nullopt;
      return matrix_of<double>(found[0]);
    };
    return LeaveOneOut<T>(matrix_of<double>(remote->call("trace", {})[0])(0), predictions);
  }

  std::optional<typename Base::Encoder> encoder(const EncoderRequest<T>& request,
                                                Weights weights) const override {
    const Side a = side_of(request.input);
    const Matrix<T> probe = power_probe<T>(request.map.cols());
    const FistaOptions& options = request.options;
    const auto found = device_->call(
        "encoder", {&a, table_of(weights), Table::of(request.covariance), Table::of(request.folded),
                    Table::of(request.map), Table::of(probe), options.l1, options.max_iterations,
                    options.tolerance});
    return typename Base::Encoder{matrix_of<T>(found[0]), matrix_of<T>(found[1])};
  }

  std::unique_ptr<LayerDescent> descent(DenoisingLayer<T>& layer, const Chain<T>& front,
                                        const StepOptions& options, double learning_rate,
                                        Index most_rows) const override {
    return std::make_unique<DeviceDescent<T>>(layer, front, *device_, options, learning_rate,
                                              most_rows);
  }

 private:
  Table table_of(Weights weights) const { return weights_on(*device_, weights); }

  template <class Out>
  Matrix<Out> ask(const char* method, const Backend::Arguments& arguments) const {
    return matrix_of<Out>(device_->call(method, arguments)[0]);
  }

  // [A 1]ᵀW[B 1], where B is A if it is null, or A right if there is one.
  template <class Out>
  Matrix<Out> bordered(const Side& a, const Side* b, Weights weights,
                       const Table& right = {}) const {
    return ask<Out>("products", {&a, b, right, table_of(weights), sizeof(Out) == 4});
  }

  Matrix<T> ridge_of(const Side& a, const Side& b, Weights weights, double alpha) const {
    return ask<T>("ridge", {&a, &b, table_of(weights), alpha});
  }

  const std::shared_ptr<const Device> device_;
};

}  // namespace

template <class T, class Sum>
std::unique_ptr<Engine<T, Sum>> device_engine(std::shared_ptr<const Device> device) {
  return std::make_unique<DeviceEngine<T, Sum>>(std::move(device));
}

Iteration<double> iteration_of(const Backend& backend) {
  return [&backend](const UnitProblem<double>& problem, const Matrix<double>& rows,
                    const FistaOptions& options) {
    const Matrix<double> probe = power_probe<double>(rows.cols());
    const auto found =
        backend.call("iterate", {problem.hessian ? Table::of(*problem.hessian) : Table{},
                                 Table::of(problem.scales), Table::of(problem.linear),
                                 Table::of(problem.thresholds), Table::of(rows), Table::of(probe),
                                 options.max_iterations, options.tolerance});
    const Matrix<double> facts = matrix_of<double>(found[1]);
    return FistaSummary<double>{matrix_of<double>(found[0]), static_cast<Index>(facts(0)), facts(1),
                                facts(1) <= options.tolerance};
  };
}

template std::unique_ptr<Engine<float, float>> device_engine(std::shared_ptr<const Device>);
template std::unique_ptr<Engine<float, double>> device_engine(std::shared_ptr<const Device>);
template std::unique_ptr<Engine<double, double>> device_engine(std::shared_ptr<const Device>);

}  // namespace elmcore
