"""A denoising autoencoder's gradient step, as in cpp/src/training/engine/denoising_step.hpp."""

from __future__ import annotations

import torch
from torch import Tensor

from .. import _elmcore as core
from .rows import DeviceRows
from .steps import Side
from .worker import Worker

_LEAST_ACTIVITY = 1e-6


class Descent(Worker):
    def __init__(
        self,
        rows: DeviceRows,
        front: Side,
        sparsity: float,
        weight: float,
        adam: bool,
        *parts: Tensor,
    ) -> None:
        """The encoder and then the decoder have three parts: values, and Adam's two means."""
        super().__init__(rows.device)
        self._rows, self._front, self._parts = rows, front, parts
        self._sparsity, self._weight, self._adam = sparsity, weight, adam

    def parts(self) -> tuple[Tensor, ...]:
        return self._parts

    def step(self, places: Tensor, noise: Tensor, rate: float, epsilon: float) -> Tensor:
        """``noise`` is what it makes of zeros, and then of ones. With no rate, nothing changes."""
        clean, (of_zeros, of_ones) = self._front.of(self._rows.batch(places[0])), noise.chunk(2)
        noisy = clean * (of_ones - of_zeros).round_() + of_zeros
        encoder, decoder, count = self._parts[0], self._parts[3], len(clean)
        hidden = torch.addmm(encoder[-1], noisy, encoder[:-1]).sigmoid_()
        output = torch.addmm(decoder[-1], hidden, decoder[:-1]).sigmoid_()
        error = output - clean
        activity = hidden.mean(0).double().clamp_(_LEAST_ACTIVITY, 1 - _LEAST_ACTIVITY)
        on, off = self._sparsity / activity, (1 - self._sparsity) / (1 - activity)
        penalty = (self._sparsity * on.log() + (1 - self._sparsity) * off.log()).sum()
        loss = error.square().sum().double() / (2 * count) + self._weight * penalty
        if rate == 0:
            return loss
        output_delta = error * output * (1 - output) / count
        slope = (self._weight / count * (off - on)).to(clean.dtype)
        hidden_delta = torch.addmm(slope, output_delta, decoder[:-1].T) * hidden * (1 - hidden)
        for first, x, delta in ((0, noisy, hidden_delta), (3, hidden, output_delta)):
            gradient = torch.cat([x.T @ delta, delta.sum(0, keepdim=True)])
            values, mean, square = self._parts[first : first + 3]
            if not self._adam:
                values.sub_(gradient * rate)
                continue
            mean_decay, square_decay = core.ADAM_DECAYS
            mean.lerp_(gradient, 1 - mean_decay)
            square.lerp_(gradient.square_(), 1 - square_decay)
            values.sub_(mean * rate / (square.sqrt() + epsilon))
        return loss
