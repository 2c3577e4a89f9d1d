// Nodes that are centred on rows: RBF nodes, and the kernel ELM (Huang, Zhou, Ding and Zhang,
// 2012), which has one for each training row.
#pragma once

#include <optional>

#include "solvers/dual_form.hpp"
#include "training/readout/readout.hpp"

namespace elmcore {

// shape(−gamma ‖x − c‖²) if it is radial, and otherwise shape(gamma x·c + constant).
struct Kernel {
  Activation shape = Activation::kExp;
  double gamma = 1, constant = 0;

  bool radial() const { return shape == Activation::kExp || shape == Activation::kMatern; }
};

// The gamma whose Gaussian kernel is the one that sine nodes of this gain approximate.
double gamma_of(double gain, double total_variance);

// `centres` has a column for each node.
template <class T>
Layer<T> kernel_layer(const Kernel& kernel, const Matrix<T>& centres);

// Scaled rows of `x`, drawn without replacement, as columns. Once the rows run out they come
// again, with noise. A narrower draw is the start of a wider one.
template <class T>
Matrix<T> draw_centres(const Scaling& scaling, const Table& x, Weights weights, Index nodes,
                       double total_variance, Random random);

// Throws OutOfMemory if a kernel ELM of this size cannot be trained where `x` lies.
template <class T>
void require_kernel_memory(Index rows, Index inputs, const Table& x = {});

// `features` has a node for each of the rows, which all have weight. Nothing if alpha is too small.
template <class T>
std::optional<Readout<T>> fit_kernel_readout(const Chain<T>& features, const Rows<T>& rows,
                                             const RowSampler& sampler, double alpha);

// A kernel ELM's leverages, which are a Gaussian process's variances over alpha. Making one takes
// as long as the last solve of the fit did.
class KernelPosterior {
 public:
  // Throws std::invalid_argument unless `model` is a kernel ELM of these rows.
  template <class T>
  KernelPosterior(const Chain<T>& model, const Kernel& kernel, Vector<double> weights,
                  double alpha);
  KernelPosterior(const KernelPosterior&) = delete;

  Vector<double> leverages(const Table& x) const;

 private:
  Kernel kernel_;
  Vector<double> weights_;
  double alpha_;
  Chain<double> features_;
  RowVector<double> mean_;
  std::optional<DualFactor<double>> factor_;
};

}  // namespace elmcore
