"""The small convolutional network that a user would train instead of an ImageClassifier."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

Array = NDArray[Any]
BATCH, TICKS = 128, 1000


class Network:
    """Two strided convolutions and two dense layers, under AdamW with a one-cycle schedule."""

    def __init__(self, x: Array, y: Array, width: int, bfloat16: bool, mirror: bool) -> None:
        self.mean, self.deviation = x[:2000].mean(), x[:2000].std()
        self.images, self.labels = self.tensor(x), torch.tensor(y).long()
        self.width, self.bfloat16, self.mirror = width, bfloat16, mirror

    def tensor(self, images: Array) -> Any:
        planes = torch.tensor(images.reshape(*images.shape[:3], -1)).float().permute(0, 3, 1, 2)
        return (planes - self.mean) / self.deviation

    def train(self, seconds: float, seed: int = 0) -> float:
        """From scratch, with a schedule that follows the clock. Returns the epochs."""
        torch.manual_seed(seed)
        count, channels, *sides = self.images.shape
        width, cells = self.width, -(-sides[0] // 4) * -(-sides[1] // 4)
        self.net = nn.Sequential(
            *(nn.Conv2d(channels, width, 5, 2, 2, bias=False), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.Conv2d(width, 2 * width, 3, 2, 1, bias=False), nn.BatchNorm2d(2 * width)),
            *(nn.ReLU(), nn.Flatten(), nn.Linear(2 * width * cells, 128, bias=False)),
            *(nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, int(self.labels.max()) + 1)),
        ).to(memory_format=torch.channels_last)
        optimiser = torch.optim.AdamW(self.net.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, 8e-3, total_steps=TICKS, pct_start=0.15
        )
        in_epoch, step, start = count // BATCH, 0, time.perf_counter()
        while (share := (time.perf_counter() - start) / seconds) < 1:
            while step > 0 and schedule.last_epoch < int(share * TICKS):
                schedule.step()
            if step % in_epoch == 0:
                batches = torch.randperm(count)[: in_epoch * BATCH].view(in_epoch, BATCH)
            picked = batches[step % in_epoch]
            images = self.images[picked]
            if self.mirror:
                images[::2] = images[::2].flip(3)
            optimiser.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
                scores = self.net(images.contiguous(memory_format=torch.channels_last))
                loss = nn.functional.cross_entropy(scores, self.labels[picked], label_smoothing=0.1)
            loss.backward()
            optimiser.step()
            step += 1
        return step / int(in_epoch)

    def pace(self) -> float:
        """Epochs a second. It also makes the kernels, so that no later run waits for them."""
        self.train(0.1)
        return self.train(0.4) / 0.4

    def score(self, x: Array, y: Array) -> float:
        with torch.no_grad():
            found = [self.net.eval()(part).argmax(1) for part in self.tensor(x).split(500)]
        return float(np.mean(torch.cat(found).numpy() == y))

    def export(self, path: Path) -> None:
        """For one image, with the names that onnx_peer expects."""
        example = (self.images[:1].contiguous(),)
        torch.onnx.export(self.net.eval(), example, path, input_names=["v0"], dynamo=False)
