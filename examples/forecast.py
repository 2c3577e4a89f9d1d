"""Forecast a series one step ahead from its last values, with intervals that follow its drift.

python examples/forecast.py [FILE]    a number on each line; without one, a drawn series
"""

import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from elmcore import OSELMRegressor

LAGS = 24

if len(sys.argv) > 1:
    series = np.loadtxt(sys.argv[1])
else:  # a daily cycle whose noise grows
    hours = np.arange(4000)
    noise = np.random.default_rng(0).normal(size=len(hours)) * (0.1 + hours / 10_000)
    series = np.sin(hours * np.pi / 12) ** 3 + noise

X, y = sliding_window_view(series[:-1], LAGS), series[LAGS:]
first = len(y) // 4
model = OSELMRegressor(100, forgetting=0.999, random_state=0)
model.fit(X[:first], y[:first], groups="time")  # tunes on the later of these rows

errors, hits = [], []
for past, truth in zip(X[first:, None], y[first:, None], strict=True):
    lower, upper = model.predict_interval(past, coverage=0.9)
    errors.append(abs(model.predict(past) - truth))
    hits.append((lower <= truth) & (truth <= upper))
    model.partial_fit(past, truth)

print(f"mean error: {np.mean(errors):.3f}")
print(f"of repeating the last value: {np.abs(np.diff(y[first:])).mean():.3f}")
print(f"within the 90% interval: {np.mean(hits):.1%}")
