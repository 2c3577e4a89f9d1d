// Does the heavy work on all rows of a table where they lie: in this process, on a cluster or on a
// device. The trainers make every choice and draw every random number, and do not know which
// engine they have.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/pager.hpp"
#include "linalg/square.hpp"
#include "model/blocks.hpp"
#include "solvers/fista.hpp"
#include "solvers/gram.hpp"
#include "solvers/iterated_ridge.hpp"
#include "solvers/leave_one_out.hpp"
#include "solvers/moments.hpp"
#include "training/engine/descent.hpp"

namespace elmcore {

struct Extent {
  RowVector<double> low, high;
};

// A chain's output for each row, less a centre.
template <class T>
struct CentredOutput {
  const Chain<T>& chain;
  const RowVector<double>& centre;
};

// With F the features less `centre`, Y the targets less `target_centre`, and W the weights, asks
// for gram = FᵀWF and cross = [F 1]ᵀW[Y 1]. Centres close to the means keep the sums from
// cancelling. Without targets, `cross` is empty.
template <class T>
struct EquationRequest {
  const Chain<T>& features;
  RowVector<double> centre;
  const Source<T>* targets = nullptr;
  RowVector<double> target_centre = {};
  Rounding rounding = Rounding::kNone;
  Index known = 0;   // see normal_equations
  double noise = 0;  // likewise; partitions and devices do without
};

// Asks for the next layer of an EncoderStack.
template <class T>
struct EncoderRequest {
  CentredOutput<T> input;
  const Matrix<T>& covariance;  // of the input; empty if it is too large to hold
  const Matrix<T>& folded;      // empty for the first layer
  const Matrix<T>& map;
  FistaOptions options;  // l1 is a share, as in SparseFit
};

// The matrix of a readout's normal equations, which stays with its engine and grows with the
// nodes. It takes either columns or rows, never both.
template <class T, class Sum>
class Gram {
 public:
  virtual ~Gram() = default;

  // Adds the rows of the request's `gram` that it lacks, and returns its `cross`.
  virtual Matrix<Sum> add_columns(EquationRequest<T> request, Weights weights) = 0;
  // With C the centred and weighted features from `first` on, adds C Cᵀ. Returns their means, and
  // adds C prior to `sketched`, unless `prior` is empty.
  virtual RowVector<double> add_rows(const Chain<T>& features, Index first, Weights weights,
                                     ConstView<Sum> prior, Matrix<Sum>& sketched) = 0;
  // Whether the sums may be so coarse that their factor can only guide a refinement.
  virtual bool coarse() const { return false; }

  virtual Square<Sum>& square() = 0;
  // For each row f that `a` makes of these rows in memory: f weights, and then the squared length
  // of L⁻¹f, with L the factor.
  virtual Matrix<double> scores_and_squares(CentredOutput<T> a, const Table& x,
                                            const Matrix<Sum>& weights) const = 0;
  // The factor's rows, one after another in one column. It may spoil the factor.
  virtual Pager::Page take_factor() = 0;
};

// Features have the precision T, and their sums Sum, which is T or double. W stands for the rows'
// weights. An engine must outlive the Gram that it makes.
template <class T = double, class Sum = T>
class Engine {
 public:
  struct Projections {
    Vector<double> values;
    double tolerance;  // by which those of equal rows may differ
  };
  struct RidgeFit {
    Matrix<T> weights;
    RowVector<double> centre, target_centre;  // as the solve rounded them
  };
  struct KernelMatrix {
    std::unique_ptr<Square<T>> square;
    RowVector<double> mean;
  };
  struct Encoder {
    Matrix<T> beta;
    Matrix<T> covariance;  // of its output
  };

  virtual ~Engine() = default;

  // Whether the rows lie on other machines.
  virtual bool remote() const = 0;
  // Throws OutOfMemory unless there is room for a square matrix of this size, whose numbers are
  // sums of this many terms, and for these bytes in this process.
  virtual void require_room(Index size, Index terms, double bytes,
                            const std::string& what) const = 0;
  // These rows, which ascend.
  virtual Pager::Page subset(const std::vector<Index>& rows) const = 0;
  // A table of these values, from which the next sums take their targets. They must outlive it.
  virtual Table place_targets(const Matrix<double>& values) const { return Table::of(values); }

  // See column_extent.
  virtual Extent extent(Weights weights, const std::string& name) const = 0;
  virtual Moments moments(const Chain<T>& chain, Weights weights) const = 0;
  // Of these rows, once they are scaled, on a direction.
  virtual Projections project(const std::vector<Index>& rows, const Scaling& scaling,
                              const RowVector<double>& direction) const = 0;
  // The output for all rows if that is worth keeping, because they are slow to fetch; or nothing.
  virtual Matrix<double> output_to_keep(const Chain<double>&) const { return {}; }

  // The centres are rounded to Sum.
  virtual NormalEquations<Sum> equations(const EquationRequest<T>& request,
                                         Weights weights) const = 0;
  // AᵀWA and AᵀWB
  virtual NormalEquations<T> products(CentredOutput<T> a, CentredOutput<T> b,
                                      Weights weights) const = 0;
  // AᵀWA right
  virtual Matrix<Sum> gram_times(CentredOutput<T> a, const Matrix<Sum>& right,
                                 Weights weights) const = 0;
  // out += Aᵀ √W right
  virtual void add_transposed_times(CentredOutput<T> a, Matrix<Sum> right, Weights weights,
                                    Matrix<Sum>& out) const = 0;
  virtual std::unique_ptr<Gram<T, Sum>> gram() const = 0;
  // What CentredKernel makes of a chain that has a node for each row.
  virtual KernelMatrix kernel_matrix(const Chain<T>& chain, Weights weights) const = 0;

  // As `ridge` of two sources, at any alpha and rank: to another output, or to targets.
  virtual Matrix<T> ridge_between(CentredOutput<T> a, CentredOutput<T> b, Weights weights,
                                  double alpha) const = 0;
  virtual RidgeFit ridge_to(CentredOutput<T> a, const Source<T>& targets,
                            const RowVector<double>& target_centre, Weights weights,
                            double alpha) const = 0;

  // The iteration on √W A. Unless `inputs` is null, it gets the input of A's last layer.
  virtual std::unique_ptr<RidgeSteps> ridge_steps(CentredOutput<float> a, Weights weights,
                                                  Pager::Page* inputs) const = 0;

  // A device takes over the next three. Other engines return nothing, and the caller does the work.

  // A table of these rows, in any order, that lies on the device too.
  virtual std::optional<Table> beside(const std::vector<Index>&) const { return {}; }
  // Of a chain's output and these targets. There are more rows than outputs.
  virtual std::optional<LeaveOneOut<T>> leave_one_out(const Chain<T>&, const Matrix<T>&,
                                                      Weights) const {
    return {};
  }
  virtual std::optional<Encoder> encoder(const EncoderRequest<T>&, Weights) const { return {}; }

  // It owns no argument. The rows pass through `front`, which must not scale each sample.
  virtual std::unique_ptr<LayerDescent> descent(DenoisingLayer<T>& layer, const Chain<T>& front,
                                                const StepOptions& options, double learning_rate,
                                                Index most_rows) const = 0;
};

// The one place that asks where a table lies. An empty one lies in this process.
template <class T = double, class Sum = T>
std::unique_ptr<Engine<T, Sum>> engine_for(const Table& x);

}  // namespace elmcore
