#include <atomic>
#include <limits>
#include <system_error>
#include <utility>

#include "elmcore/training/online_model.hpp"
#include "module.hpp"

namespace elmcore::library {
namespace {

class Predictor final : public elmcore_predictor {
 public:
  Predictor(std::shared_ptr<const FrozenModel> model,
            std::shared_ptr<const Description> description)
      : model_(std::move(model)), description_(std::move(description)) {
    model_->reserve(workspace_, std::numeric_limits<Index>::max());
  }

  const Description& description() const noexcept override { return *description_; }

  elmcore_predictor* copy() const override { return new Predictor(model_, description_); }

  elmcore_status run(const elmcore_matrix& x, Answer answer, void* out) noexcept override {
    // Two threads in one workspace would get wrong answers, and no sign of it.
    if (busy_.test_and_set(std::memory_order_acquire)) return ELMCORE_BUSY;
    const Sink::Kind kind = answer == Answer::kScores    ? Sink::kDouble
                            : answer == Answer::kClasses ? Sink::kClass
                                                         : Sink::kProbabilities;
    const auto fault = model_->run(table_of(x), 0, x.rows, {kind, out}, workspace_);
    busy_.clear(std::memory_order_release);
    return !fault ? ELMCORE_OK : fault->in_input ? ELMCORE_NOT_FINITE : ELMCORE_OVERFLOW;
  }

 private:
  std::shared_ptr<const FrozenModel> model_;
  std::shared_ptr<const Description> description_;
  Workspace workspace_;
  std::atomic_flag busy_ = ATOMIC_FLAG_INIT;
};

std::shared_ptr<const Description> describe(ModelFile& file, const Plan& plan) {
  Description found{plan.inputs(), plan.outputs(), plan.classes, file.strings("labels"),
                    file.strings("feature_names")};
  const auto names = static_cast<Index>(found.feature_names.size());
  if (static_cast<Index>(found.labels.size()) != found.classes || (names && names != found.inputs))
    refuse_damaged("its labels or feature names do not fit its steps");
  return std::make_shared<const Description>(std::move(found));
}

class Learner final : public elmcore_learner {
 public:
  explicit Learner(ModelFile file)
      : model_(OnlineModel::read(file)), description_(describe(file, model_.plan())) {}

  void update(const elmcore_matrix& x, const elmcore_matrix& y, const double* weights) override {
    check_weights(weights, x.rows);
    model_.learn(table_of(x), table_of(y), weights);
  }

  elmcore_predictor* freeze() const override {
    return new Predictor(std::make_shared<const FrozenModel>(model_.plan()), description_);
  }

 private:
  OnlineModel model_;
  std::shared_ptr<const Description> description_;
};

ModelFile file_at(const char* path) {
  try {
    return ModelFile(std::filesystem::u8path(path));
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), std::string("cannot open ") + path);
  }
}

elmcore_predictor* predictor_of(ModelFile file) {
  Plan plan = read_plan(file);
  auto description = describe(file, plan);
  return new Predictor(std::make_shared<const FrozenModel>(std::move(plan)),
                       std::move(description));
}

}  // namespace

void offer_models(Backend& backend) {
  backend.load_predictor = [](const char* path) { return predictor_of(file_at(path)); };
  backend.read_predictor = [](const void* file, std::size_t size) {
    return predictor_of(ModelFile(std::string_view(static_cast<const char*>(file), size)));
  };
  backend.load_learner = [](const char* path) -> elmcore_learner* {
    return new Learner(file_at(path));
  };
}

}  // namespace elmcore::library
