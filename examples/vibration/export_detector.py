"""Writes detector.h for monitor.c. It knows the sensor's range, and nothing of the machine."""

from pathlib import Path

import numpy as np

import elmcore

# These rows only fix the scaling: amplitudes from 0 to 1 in 16 bands. The chip soon forgets them.
span = np.random.default_rng(0).uniform(0, 1, (200, 16))
model = elmcore.OneClassELM(72, gain=4, alpha=0.1, forgetting=0.998, random_state=0).fit(span)
Path("detector.h").write_text(elmcore.to_c(model, "detector", learn=True))
