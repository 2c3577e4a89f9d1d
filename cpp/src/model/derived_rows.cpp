#include "model/derived_rows.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace elmcore {
namespace {

class DerivedRows final : public Pager {
 public:
  DerivedRows(const Table& images, Shifts shifts, std::shared_ptr<const FrozenModel> model)
      : images_(images), shifts_(std::move(shifts)), model_(std::move(model)) {}

  Index copies() const { return static_cast<Index>(shifts_.moves.size()); }
  Index cols() const { return model_ ? model_->outputs() : images_.cols; }

  // With no lock and no cache, so that each thread makes the rows that it reads.
  Page page(Index row) const override { return load(row); }

  Page take(const std::vector<Index>& rows) const override {
    const auto made = std::make_shared<Matrix<double>>(
        allocate<double>(static_cast<Index>(rows.size()), cols(), "a sample of rows"));
    std::vector<Index> originals;
    for (Index row : rows) originals.push_back(row / copies());
    for_picked_rows(images_, originals, [&](Index i, const Matrix<double>& image) {
      make(rows[i], image, &(*made)(i, 0));
    });
    return {0, Table::of(*made), made};
  }

 private:
  Page load(Index row) const override {
    Matrix<double> image(1, images_.cols);
    images_.read<double>(row / copies(), 0, image);
    const auto made = std::make_shared<Matrix<double>>(1, cols());
    make(row, image, made->data());
    return {row, Table::of(*made), made};
  }

  void make(Index row, const Matrix<double>& image, double* out) const {
    if (!model_) return move(row, image.data(), out);
    Matrix<double> moved(1, image.cols());
    move(row, image.data(), moved.data());
    thread_local Workspace workspace;
    model_->reserve(workspace, 1);
    if (model_->run(Table::of(moved), 0, 1, {Sink::kDouble, out}, workspace))
      refuse_overflow(row / copies(), "X");
  }

  void move(Index row, const double* image, double* out) const {
    const auto [down, right, mirrored] = shifts_.moves[row % copies()];
    const Index width = shifts_.width, pixel = shifts_.channels;
    const Index first = std::max<Index>(right, 0), end = width + std::min<Index>(right, 0);
    for (Index y = 0; y < shifts_.height; ++y, out += width * pixel) {
      const double* line =
          image + std::clamp<Index>(y - down, 0, shifts_.height - 1) * width * pixel;
      for (Index x = 0; x < first; ++x) std::copy_n(line, pixel, out + x * pixel);
      std::copy_n(line + (first - right) * pixel, (end - first) * pixel, out + first * pixel);
      for (Index x = end; x < width; ++x)
        std::copy_n(line + (width - 1) * pixel, pixel, out + x * pixel);
      for (Index x = 0; mirrored && x < width / 2; ++x)
        std::swap_ranges(out + x * pixel, out + (x + 1) * pixel, out + (width - 1 - x) * pixel);
    }
  }

  Table images_;
  Shifts shifts_;
  std::shared_ptr<const FrozenModel> model_;
};

}  // namespace

Table derived_rows(const Table& images, Shifts shifts, std::shared_ptr<const FrozenModel> model) {
  const auto stays_inside = [&](const std::array<Index, 3>& move) {
    return std::abs(move[0]) < shifts.height && std::abs(move[1]) < shifts.width;
  };
  if (shifts.height * shifts.width * shifts.channels != images.cols || shifts.moves.empty() ||
      !std::all_of(shifts.moves.begin(), shifts.moves.end(), stays_inside) ||
      (model && model->inputs() != images.cols)) {
    throw std::invalid_argument("the shifts or the model do not fit the images");
  }
  const auto pager = std::make_shared<DerivedRows>(images, std::move(shifts), std::move(model));
  return {nullptr, Element::kFloat64, images.rows * pager->copies(), pager->cols(), 0, 0, pager};
}

}  // namespace elmcore
