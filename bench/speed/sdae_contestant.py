"""Train a 784-800 SDAE on MNIST for a few epochs, in a process of its own."""

import sys
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import datasets
import races

NODES, BATCH, EPOCHS = 800, 200, 4
RATE, MASKING, SALT_AND_PEPPER, SPARSITY, SPARSITY_WEIGHT = 7e-3, 0.1, 0.1, 0.03, 0.1


def ours(images: NDArray[Any], seed: int) -> None:
    """All of `fit` is timed, its checks and its scaling too."""
    import elmcore

    model = elmcore.SDAE(
        (NODES,),
        masking=MASKING,
        salt_and_pepper=SALT_AND_PEPPER,
        sparsity=SPARSITY,
        sparsity_weight=SPARSITY_WEIGHT,
        learning_rate=RATE,
        batch_size=BATCH,
        max_iter=EPOCHS,
        random_state=seed,
    )
    start = time.perf_counter()
    model.fit(images)
    races.finish(seconds=(time.perf_counter() - start) / EPOCHS, loss=model.loss_curve_[-1])


def pytorch(images: NDArray[Any], seed: int, mode: str) -> None:
    """The same start, corruption and loss. Only the epochs are timed, after compilation."""
    import torch

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(seed)
    x = torch.from_numpy(images.astype(np.float32) / 255)
    encoder, decoder = torch.nn.Linear(x.shape[1], NODES), torch.nn.Linear(NODES, x.shape[1])
    with torch.no_grad():
        encoder.weight.normal_(0, float(x.var(0).sum()) ** -0.5)
        encoder.bias.copy_(torch.tensor(SPARSITY).logit() - encoder.weight @ x.mean(0))
        decoder.weight.normal_(0, (4 * NODES) ** -0.5)
        decoder.bias.copy_(x.mean(0).logit(0.01))
    adam = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], RATE, fused=True)

    def loss_of(clean: Any, draws: Any, flipped: Any) -> Any:
        noisy = clean * (draws >= flipped + (1 - flipped) * MASKING) + (draws < flipped / 2)
        with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in mode):
            hidden = encoder(noisy).sigmoid()
            restored = decoder(hidden).float().sigmoid()
        active = hidden.float().mean(0).clamp(1e-6, 1 - 1e-6)
        on, off = SPARSITY / active, (1 - SPARSITY) / (1 - active)
        divergence = (SPARSITY * on.log() + (1 - SPARSITY) * off.log()).sum()
        error = torch.nn.functional.mse_loss(restored, clean, reduction="sum") / (2 * BATCH)
        return error + SPARSITY_WEIGHT * divergence

    forward = torch.compile(loss_of) if "compiled" in mode else loss_of

    def backward(rows: Any) -> float:
        # NumPy's generator is faster than PyTorch's.
        draws = torch.from_numpy(rng.random((BATCH, x.shape[1]), np.float32))
        loss = forward(x.index_select(0, rows), draws, 2 * SALT_AND_PEPPER * torch.rand(BATCH, 1))
        adam.zero_grad()
        loss.backward()
        return float(loss.detach())

    backward(torch.arange(BATCH))
    start = time.perf_counter()
    for _ in range(EPOCHS):
        losses = []
        for rows in torch.randperm(len(x)).split(BATCH):
            losses.append(backward(rows))
            adam.step()
    seconds = (time.perf_counter() - start) / EPOCHS
    races.finish(seconds=seconds, loss=np.mean(losses))


if __name__ == "__main__":
    name, seed = sys.argv[1], int(sys.argv[2])
    images = datasets.load("mnist")["x_train"]
    if name == "elmcore":
        ours(images, seed)
    else:
        pytorch(images, seed, name)
