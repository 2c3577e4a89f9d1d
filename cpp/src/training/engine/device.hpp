// The engine of rows whose large products and solves are done by a back end, as on a GPU. Its
// methods are named as in device.cpp, which is all that the core asks of it.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "training/engine/engine.hpp"

namespace elmcore {

// Some numbers for each row, less `centre`: a chain's output, or values from the host.
struct Side {
  std::vector<Record> steps;
  bool single = false;
  RowVector<double> centre = {};  // empty for none
  Pager::Page values = {};

  template <class T>
  static Side of(const Chain<T>& chain, const RowVector<double>& centre = {}) {
    return {chain.records(), sizeof(T) == 4, centre};
  }
  template <class T>
  static Side of(Matrix<T> given, const RowVector<double>& centre = {}) {
    return {{}, sizeof(T) == 4, centre, page_of(std::move(given))};
  }
};

// An object of the back end. A table without rows stands for none, and a method gives matrices.
class Backend {
 public:
  using Argument = std::variant<bool, Index, double, std::string, Table, const Side*>;
  using Arguments = std::vector<Argument>;

  virtual ~Backend() = default;
  virtual std::vector<Pager::Page> call(const char* method, const Arguments& arguments) const = 0;
  virtual std::shared_ptr<const Backend> make(const char* method,
                                              const Arguments& arguments) const = 0;
};

// The pager of such rows.
class Device : public Pager, public Backend {
 public:
  virtual Index rows() const = 0;
  // These rows, in any order.
  virtual Table subset(const std::vector<Index>& rows) const = 0;
};

template <class T, class Sum>
std::unique_ptr<Engine<T, Sum>> device_engine(std::shared_ptr<const Device> device);

// FISTA's iteration, by this object's method "iterate". It must outlive the result.
Iteration<double> iteration_of(const Backend& backend);

}  // namespace elmcore
