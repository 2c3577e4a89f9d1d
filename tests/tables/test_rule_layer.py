"""A frozen layer of rules, in each of the ways in which it is run."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from elmcore import _elmcore as core

pytestmark = pytest.mark.each_isa


def random_rules(rng, count, inputs, reach):
    """Each hangs on one of the last `reach` gates, or starts a new tree."""
    rules, depths = [], [0]
    for _ in range(count):
        gate = max(len(depths) - 1 - rng.integers(reach), 0)
        gate *= depths[gate] < 24
        depths += [depths[gate] + 1] * 2
        rules.append([rng.integers(inputs), gate, rng.normal() - 1, rng.exponential(3)])
    return np.array(rules)


def by_the_format(x, rules):
    gates = [np.ones(len(x))]
    for column, gate, start, slope in rules:
        rule = gates[int(gate)] * np.clip((x[:, int(column)] - start) * slope, 0, 1)
        gates += [rule, gates[int(gate)] - rule]
    return np.transpose(gates[1::2])


@given(
    dtype=st.sampled_from([np.float32, np.float64]),
    inputs=st.sampled_from([1, 15, 31, 32, 100, 224, 300]),
    nodes=st.sampled_from([1, 16, 47, 48]),
    count=st.sampled_from([1, 7, 16, 17, 65, 400]),
    reach=st.sampled_from([1, 4, 60, 1000]),
    outputs=st.sampled_from([None, 1, 1, 3]),
    rows=st.integers(1, 70),
)
@example(dtype=np.float32, inputs=100, nodes=48, count=400, reach=60, outputs=1, rows=50)
@example(dtype=np.float32, inputs=300, nodes=47, count=400, reach=1000, outputs=1, rows=17)
@example(dtype=np.float64, inputs=15, nodes=1, count=65, reach=1, outputs=1, rows=30)
def test_any_forest_gives_what_the_format_says_in_any_batch(
    dtype, inputs, nodes, count, reach, outputs, rows
):
    rng = np.random.default_rng(0)
    x, rules = rng.normal(size=(rows, inputs)), random_rules(rng, count, inputs, reach)
    weights, bias = rng.normal(size=(inputs, nodes)) / inputs, rng.normal(size=(1, nodes))
    steps = [("rules and dense tanh", {"weights": weights, "bias": bias, "rules": rules})]
    expected = np.hstack([np.tanh(x @ weights + bias), by_the_format(x, rules)])
    if outputs:
        readout = rng.normal(size=(nodes + count, outputs))
        steps.append(("dense identity", {"weights": readout, "bias": np.ones((1, outputs))}))
        expected = expected @ readout + 1

    model = core.FrozenModel(steps, np.dtype(dtype))
    score = model.scorer(np.dtype(dtype), False)
    together = score(x, None)
    assert_allclose(together, expected, atol=1000 * np.finfo(dtype).eps)
    assert_array_equal([score(row, None) for row in x], together)
    again = core.FrozenModel(model.steps(), np.dtype(dtype))
    assert_array_equal(again.scorer(np.dtype(dtype), False)(x, None), together)
