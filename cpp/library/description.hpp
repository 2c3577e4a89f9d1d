// What predictors and learners share: all that a model file holds beside the steps, and the checks
// of a prediction.
#pragma once

#include <memory>

#include "guard.hpp"
#include "model/cells.hpp"
#include "model/frozen_model.hpp"

namespace elmcore::library {

using Entries = std::map<std::string, std::string>;

// The bytes of the entries whose names are, or start with, one of these words.
Entries entries_of(ModelFile& file, std::initializer_list<std::string_view> families);
// The entries must outlive the file.
void add_entries(ModelWriter& file, const Entries& entries);

struct Description {
  // Throws BadModelFile.
  Description(ModelFile& file, Index input_count, Index output_count, Index class_count);
  // Of a model that was made here. Its labels are the numbers of its classes, or a detector's
  // −1 and 1.
  static std::shared_ptr<const Description> of_numbers(Index input_count, Index output_count,
                                                       Index class_count, bool detects = false);

  const char* label(std::int64_t number) const noexcept;
  const char* feature_name(std::int64_t number) const noexcept;
  elmcore_status read_row(const char* const* texts, std::int64_t count, double* row,
                          std::int64_t* bad_column) const noexcept;

  std::int64_t inputs, outputs, classes;
  std::vector<std::string> labels, feature_names;
  CellReader cells;
  Entries entries;  // from which all this was read
  bool has_probabilities;
};

ModelFile file_at(const char* path);
void write_at(const ModelWriter& file, const char* path);
ModelFile file_in(const void* bytes, std::size_t size);
void write_in(const ModelWriter& file, void* bytes, std::size_t* size);

elmcore_predictor* new_predictor(Model model, std::shared_ptr<const Description> description);

// Checks the arguments, and then calls run(table), which returns a status.
template <class AnyModel, class Run>
elmcore_status answer(const AnyModel& model, const Description& description,
                      const elmcore_matrix* x, Sink sink, const Run& run) noexcept {
  const bool offered = sink.kind == Sink::kIntervals
                           ? model.has_intervals() && sink.coverage > 0 && sink.coverage < 1
                       : sink.kind == Sink::kProbabilities
                           ? description.has_probabilities
                           : sink.kind == Sink::kDouble || description.classes > 0;
  if (!x || x->cols != description.inputs || !offered) return ELMCORE_BAD_ARGUMENT;
  if (x->rows == 0) return ELMCORE_OK;
  return flaw_of(x) || !sink.data ? ELMCORE_BAD_ARGUMENT : run(table_of(*x));
}

inline elmcore_status status_of(std::optional<Fault> fault) noexcept {
  return !fault ? ELMCORE_OK : fault->in_input ? ELMCORE_NOT_FINITE : ELMCORE_OVERFLOW;
}

}  // namespace elmcore::library
