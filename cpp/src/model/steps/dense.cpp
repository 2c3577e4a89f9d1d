#include "model/steps/dense.hpp"

#include "data/allocate.hpp"
#include "linalg/fixed_point.hpp"

namespace elmcore {
namespace {

template <class T>
class PackedLayer final : public Packed<T> {
  using Base = Packed<T>;
  using Base::inputs, Base::outputs, Base::in_stride, Base::out_stride, Base::kLine;

 public:
  explicit PackedLayer(const Layer<double>& layer)
      : Base(layer.inputs(), layer.outputs()),
        panel_(kernels<T>().product.cols),
        dots_(outputs < panel_ && inputs >= 8 * outputs),
        weights_(dots_ ? allocate<T>(outputs, round_up(inputs, kLine), "a layer")
                       : allocate<T>(ceil_div(outputs, panel_), inputs * panel_, "a layer")) {
    weights_.setZero();
    for (Index j = 0; j < outputs; j += run()) {
      for (Index i = 0; i < inputs; ++i)
        std::copy_n(&layer.weights(i, j), std::min(run(), outputs - j),
                    weights_.data() + place(i, j));
    }
    const auto padded = [&](const RowVector<double>& values) {
      RowVector<T> longer = RowVector<T>::Zero(values.size() > 0 ? out_stride : 0);
      longer.head(values.size()) = values.cast<T>();
      return longer;
    };
    rest_ = {{}, padded(layer.bias), layer.activation, padded(layer.radial), layer.mixed};
    if (!layer.mixed.empty()) rest_.mixed.resize(out_stride, layer.mixed.back());
  }

  void apply(const T* in, Index rows, T* out, T*) const noexcept override {
    // Columns that are finished together. A slab of their weights stays in the L2 cache.
    const Index group = kernels<T>().product.block_cols;
    const auto kernel = dots_ ? kernels<T>().dots : kernels<T>().panels;
    for (Index first = 0; first < outputs; first += group) {
      const Index count = std::min(group, outputs - first);
      kernel({weights_.data() + place(0, first), inputs, count, weights_.cols()},
             {in, rows, inputs, in_stride}, {out + first, rows, count, out_stride});
      finish(in, rows, first, first + count, out);
    }
  }

  Index work() const override { return inputs * outputs; }

  Record record() const override {
    Layer<T> layer = rest_;
    layer.weights = allocate<T>(inputs, outputs, "a layer");
    for (Index j = 0; j < outputs; j += run()) {
      for (Index i = 0; i < inputs; ++i)
        std::copy_n(weights_.data() + place(i, j), std::min(run(), outputs - j),
                    &layer.weights(i, j));
    }
    layer.bias.conservativeResize(outputs);
    if (layer.radial.size() > 0) layer.radial.conservativeResize(outputs);
    if (!layer.mixed.empty()) layer.mixed.resize(outputs);
    return layer.record();
  }

 private:
  // Outputs whose weights lie side by side.
  Index run() const { return dots_ ? 1 : panel_; }
  // Of the first output of a run.
  Index place(Index input, Index output) const {
    return output / run() * weights_.cols() + input * run();
  }

  void finish(const T* in, Index rows, Index first, Index end, T* out) const noexcept {
    using Rows = Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>>;
    const Index padded = round_up(end, kLine);
    if (padded > round_up(end, run())) {
      for (Index i = 0; i < rows; ++i) Base::pad(out + i * out_stride, end);
    }
    Rows block(out + first, rows, padded - first, Eigen::OuterStride<>(out_stride));
    if (rest_.radial.size() == 0) return rest_.finish(nullptr, first, block);
    for (Index i = 0; i < rows; ++i, in += in_stride) {
      const T square = kernels<T>().dot(in, in, inputs);
      rest_.finish(&square, first, block.middleRows(i, 1));
    }
  }

  const Index panel_;
  // A few outputs would leave most lanes of a panel idle, so each is then a dot product.
  const bool dots_;
  Matrix<T> weights_;
  Layer<T> rest_;  // all but the weights, padded
};

}  // namespace

template <class T>
std::optional<Layer<T>> Layer<T>::read(Record& record, Index width) {
  const auto common = record.choice<Activation>("dense", kActivationNames);
  if (!common && record.kind != "dense mixed") return std::nullopt;
  Layer layer{record.take<T>("weights", width), {}, common.value_or(Activation::kIdentity)};
  layer.bias = record.take<T>("bias", 1, layer.outputs());
  if (record.has("radial")) layer.radial = record.take<T>("radial", 1, layer.outputs());
  if (common) return layer;
  const RowVector<double> codes = record.take("mixed", 1, layer.outputs());
  for (const double code : codes) {
    if (!is_index(code, kActivationNames.size()))
      refuse_damaged("it has a node of an unknown kind");
    layer.mixed.push_back(static_cast<Activation>(static_cast<int>(code)));
  }
  return layer;
}

template <class T>
Record Layer<T>::record() const {
  Record found{"dense " + std::string(mixed.empty() ? name_of(activation) : "mixed")};
  found.add("weights", weights).add("bias", bias);
  if (radial.size() > 0) found.add("radial", radial);
  RowVector<T> codes(mixed.size());
  for (Index j = 0; j < codes.size(); ++j) codes[j] = static_cast<T>(static_cast<int>(mixed[j]));
  if (codes.size() > 0) found.add("mixed", codes);
  return found;
}

template <class T>
template <class Precision>
std::unique_ptr<const Packed<Precision>> Layer<T>::packed() const {
  return std::make_unique<PackedLayer<Precision>>(*this);
}

template <class T>
void Layer<T>::apply(ConstView<T> in, Index first, View<T> out,
                     [[maybe_unused]] Rounding rounding) const {
  Vector<T> squares;
  if (radial.size() > 0) squares = in.rowwise().squaredNorm();
  const auto hook = [&](View<T> tile, Index row, Index col) {
    finish(squares.size() > 0 ? &squares[row] : nullptr, first + col, tile);
  };
  const auto part = weights.middleCols(first, out.cols());
  // The terms of a distance cancel, so they need all their digits.
  if constexpr (std::is_same_v<T, float>) {
    if (rounding == Rounding::kAllowed && radial.size() == 0 &&
        fixed_point_product_pays(out.rows(), in.cols(), out.cols())) {
      return multiply_fixed_point(in, part, out, std::cref(hook));
    }
  }
  multiply<T>(in, part, out, Update::kAssign, std::cref(hook));
}

template <class T>
void Layer<T>::finish(const T* squares, Index first, View<T> tile) const {
  for (Index i = 0; radial.size() > 0 && i < tile.rows(); ++i)
    kernels<T>().add_scaled(squares[i], &radial[first], &tile(i, 0), tile.cols());
  if (mixed.empty()) return activate<T>(activation, bias.data() + first, tile);
  activate_each<T>(mixed.data() + first, bias.data() + first, tile);
}

template <class T>
Layer<T> Layer<T>::chosen(const std::vector<Index>& nodes) const {
  Layer part{weights(Eigen::indexing::all, nodes), bias(nodes), activation};
  if (radial.size() > 0) part.radial = radial(nodes);
  for (std::size_t i = 0; !mixed.empty() && i < nodes.size(); ++i)
    part.mixed.push_back(mixed[nodes[i]]);
  return part;
}

template struct Layer<float>;
template struct Layer<double>;
template std::unique_ptr<const Packed<float>> Layer<double>::packed() const;
template std::unique_ptr<const Packed<double>> Layer<double>::packed() const;

}  // namespace elmcore
