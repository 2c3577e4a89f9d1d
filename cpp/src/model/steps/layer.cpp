#include "model/steps/layer.hpp"

#include "linalg/fixed_point.hpp"

namespace elmcore {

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

}  // namespace elmcore
