#include "model/chain.hpp"

#include <stdexcept>

namespace elmcore {
namespace {

template <class... Kinds>
void read_step(Record& record, Index width, std::vector<std::variant<Kinds...>>& steps) {
  const auto add = [&](auto step) {
    if (step) steps.emplace_back(std::move(*step));
    return step.has_value();
  };
  if (!(add(Kinds::read(record, width)) || ...)) refuse_damaged("it has a step of an unknown kind");
}

[[noreturn]] void refuse_chain() {
  throw std::invalid_argument("the model is not of the kind that was expected");
}

template <class Kind, class Steps>
const Kind& step_at(const Steps& steps, std::size_t place) {
  const Kind* step = place < steps.size() ? std::get_if<Kind>(&steps[place]) : nullptr;
  if (!step) refuse_chain();
  return *step;
}

}  // namespace

template <class T>
Chain<T>::Chain(Scaling scaling) {
  const Index width = scaling.offset.size();
  steps.emplace_back(
      Affine{std::move(scaling.offset), std::move(scaling.scale), RowVector<double>::Zero(width)});
  if (scaling.per_sample) steps.emplace_back(Normalize{Normalize::kStandard});
}

template <class T>
Chain<T>::Chain(std::vector<Record> records) {
  if (records.size() > kMostSteps)
    refuse_damaged("it has more than " + std::to_string(kMostSteps) + " steps");
  for (Record& record : records) read_step(record, outputs(), steps);
  if (inputs() == kAnyWidth) refuse_damaged("it has no layer");
}

template <class T>
std::vector<Record> Chain<T>::records() const {
  std::vector<Record> all;
  for (const Step<T>& step : steps)
    all.push_back(std::visit([](const auto& kind) { return kind.record(); }, step));
  return all;
}

template <class T>
Layer<T>& Chain<T>::add(Layer<T> layer) {
  return std::get<Layer<T>>(steps.emplace_back(std::move(layer)));
}

template <class T>
void Chain<T>::add_units(Units units) {
  const Index width = units.scale.size();
  if (width > 0)
    steps.emplace_back(
        Affine{RowVector<double>::Zero(width), std::move(units.scale), std::move(units.offset)});
  if (!units.envelope.empty()) steps.emplace_back(Clip::around(std::move(units.envelope)));
}

template <class T>
Index Chain<T>::inputs() const {
  Index width = kAnyWidth;
  for (auto step = steps.begin(); step != steps.end() && width == kAnyWidth; ++step)
    width = std::visit([](const auto& kind) { return kind.inputs(); }, *step);
  return width;
}

template <class T>
Index Chain<T>::outputs() const {
  Index width = kAnyWidth;
  for (auto step = steps.rbegin(); step != steps.rend() && width == kAnyWidth; ++step)
    width = std::visit([](const auto& kind) { return kind.outputs(); }, *step);
  return width;
}

template <class T>
std::vector<std::size_t> Chain<T>::layer_places() const {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (is_layer(steps[i])) places.push_back(i);
  }
  return places;
}

template <class T>
Scaling Chain<T>::scaling() const {
  const auto end = std::find_if(steps.begin(), steps.end(), is_layer<T>) - steps.begin();
  const Affine& first = step_at<Affine>(steps, 0);
  if (end > 2 || (end == 2 && step_at<Normalize>(steps, 1).norm != Normalize::kStandard) ||
      !first.shift.isZero(0))
    refuse_chain();
  return {first.offset, first.scale, end == 2};
}

template <class T>
const Layer<T>& Chain<T>::layer(Index number) const {
  const std::vector<std::size_t> places = layer_places();
  const auto place = static_cast<std::size_t>(number) + (number < 0 ? places.size() : 0);
  if (place >= places.size()) refuse_chain();
  return step_at<Layer<T>>(steps, places[place]);
}

template <class T>
const Layer<T>& Chain<T>::last_nodes() const {
  const auto* both = steps.empty() ? nullptr : std::get_if<RuleLayer<T>>(&steps.back());
  return both ? both->dense : step_at<Layer<T>>(steps, steps.size() - 1);
}

template <class T>
Units Chain<T>::units() const {
  const auto count = std::find_if(steps.rbegin(), steps.rend(), is_layer<T>) - steps.rbegin();
  if (count == 0) return {};
  const Affine& first = step_at<Affine>(steps, steps.size() - count);
  Units found{first.scale, first.shift};
  if (count > 1) found.envelope = step_at<Clip>(steps, steps.size() - 1).envelope;
  if (count > 2 || (count == 2 && found.envelope.low.size() != outputs()) ||
      !first.offset.isZero(0))
    refuse_chain();
  return found;
}

template <class T>
Chain<T> Chain<T>::without_last_layer() const {
  const auto last = std::find_if(steps.rbegin(), steps.rend(), is_layer<T>);
  if (last == steps.rend()) refuse_chain();
  Chain shorter;
  shorter.steps.assign(steps.begin(), last.base() - 1);
  return shorter;
}

template struct Chain<float>;
template struct Chain<double>;

}  // namespace elmcore
