// The noise that a denoising autoencoder learns to remove from values in [0, 1].
#pragma once

#include "elmcore/kernels/random.hpp"

namespace elmcore {

// The kinds apply in this order. Shares are rounded to multiples of 2⁻¹⁶.
struct Corruption {
  double gaussian = 0;  // the standard deviation of the noise that is added
  double masking = 0;   // the share that is set to 0
  // The mean share that is set to 0 or 1, half each. A row's own is drawn from 0 to twice that,
  // or the encoder would come to rely on the brightness that the salt adds.
  double salt_and_pepper = 0;
};

// Returns how many of the noisy values are not 0.
template <class T>
Index corrupt(const Corruption& corruption, const T* clean, T* noisy, Index size, Random random);

}  // namespace elmcore
