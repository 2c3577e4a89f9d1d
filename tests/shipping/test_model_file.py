import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import elmcore
from elmcore import ELMClassifier, Predictor, load, save
from models import NAMES, assert_close, bad_files, entries_of, file_of, fitted, sealed, text
from subjects import for_each, is_estimator, new
from support import ESTIMATORS, output, posix_only, problem, run_python, small


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "model.elm"
    save(fitted("ELMClassifier")[0], path)
    return path.read_bytes()


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray | np.generic):
        assert_array_equal(found, expected, strict=True)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys()
        assert_same([found[key] for key in expected], list(expected.values()))
    elif hasattr(expected, "__dict__") and not isinstance(expected, type):
        assert_same(found.__getstate__(), expected.__getstate__())
    else:
        assert found == expected


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_whole(name, dtype, path):
    model, X = fitted(name, dtype)
    save(model, path, keep_rows=True)
    assert_same(load(path), model)
    save(model, path)
    assert_array_equal(output(load(path), X), output(model, X))
    assert_array_equal(Predictor.load(path).scores(X), elmcore.freeze(model).scores(X))


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if hasattr(kind, "partial_fit")])
@pytest.mark.parametrize("rows", [20, 1100])
def test_training_goes_on(kind, rows, path):
    model = small(kind)
    model.fit(*problem(model, rows))
    for seed in (1, 2):
        save(model, path, keep_rows=True)
        X, y = problem(model, 30, seed)
        assert_array_equal(
            output(load(path).partial_fit(X, y), X), output(model.partial_fit(X, y), X)
        )


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_loaded_model_pickles_and_clones(kind, path):
    model, X = fitted(kind.__name__)
    save(model, path)
    loaded = load(str(path))
    joblib.dump(loaded, path)
    refitted = clone(loaded).fit(*problem(model))
    for twin in (joblib.load(path, mmap_mode="r"), pickle.loads(pickle.dumps(loaded)), refitted):
        save(twin, path)
        assert_array_equal(output(load(path), X), output(model, X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["né", "a\0b", ""]),
        np.array(["x", "yy", "\udcff"], object),
        np.array([1, 2, 2**62], object),
        np.array([-3, 0, 9], ">i2"),
        np.array([True, False, True]),
        np.array(["2020", "2021", "2022"], "M8[D]"),
    ],
)
def test_labels_and_feature_names(labels, path):
    X, y = problem(ELMClassifier())
    frame = pd.DataFrame(X, columns=["a", "größe", "c d", "", "名"])
    model = small(ELMClassifier).fit(frame, labels[y])
    save(model, path, keep_rows=True)
    assert_same(load(path), model)
    save(model, path)
    assert_array_equal(Predictor.load(path).predict(frame), model.predict(frame), strict=True)
    assert Predictor.load(path).feature_names == tuple(frame)


@pytest.mark.parametrize(
    "params",
    [
        {"layers": range(4, 2, -1), "dtype": np.float32, "n_hidden": np.int16(9)},
        {"layers": np.array([3]), "dtype": np.dtype("f8"), "alpha": np.float32(0.5)},
        {"layers": [3], "dtype": float, "resumable": np.False_},
    ],
)
def test_parameters_as_people_give_them(params, path):
    model = small(elmcore.HELMRegressor, **params)
    save(model.fit(*problem(model)), path)
    assert_same(load(path), model)


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.Generator])
@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_a_random_state_goes_on(source, bits, path):
    model = small(elmcore.RandomFeatures, random_state=source(getattr(np.random, bits)(0)))
    save(model.fit([[0], [1]]), path)
    assert load(path).random_state.random() == model.random_state.random()


def test_settings_of_scikit_learn(path, tmp_path):
    X, y = problem(ELMClassifier())
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = (
            StandardScaler().set_output(transform="pandas").set_fit_request(sample_weight=False)
        )
        head = small(ELMClassifier).set_fit_request(sample_weight="trust")
        model = make_pipeline(scaler, head, memory=str(tmp_path / "cache"))
        save(model.fit(X, y, trust=y + 1), path)
        loaded = load(path)
        assert loaded.memory is None
        assert isinstance(loaded[0].transform(X), pd.DataFrame)
        assert_array_equal(output(loaded.fit(X, y, trust=y + 1), X), output(model, X))


def test_a_predictor_makes_a_smaller_file(path):
    model, X = fitted("HELMClassifier")
    save(model, path, keep_rows=True)
    whole = path.stat().st_size
    save(elmcore.freeze(model), path)
    assert path.stat().st_size < whole / 2
    assert_close(load(path).scores(X), output(model, X), "f8")


def test_weights_are_stored_once(path):
    model = elmcore.RandomFeatures(1000).fit(np.eye(50, dtype="f4"))
    save(model, path)
    assert path.stat().st_size < 1.05 * model.components_.nbytes


def test_the_documented_format_is_enough_to_predict(good):
    model, X = fitted("ELMClassifier")
    entries = entries_of(good)

    def matrix(name):
        size, rows, cols, data = entries[name]
        return np.frombuffer(data, f"<f{size}").reshape(rows, cols)

    assert entries["steps"][-1] == f"affine\0dense {model.activation_}\0dense identity\0".encode()
    assert entries["labels"][-1] == b"0\x001\x002\x00"
    offset, scale, shift = matrix("0.affine")
    hidden = ((X - offset) * scale + shift) @ matrix("1.weights") + matrix("1.bias")
    hidden = {"sine": np.sin, "tanh": np.tanh, "relu": lambda v: v.clip(0)}[model.activation_](
        hidden
    )
    assert_allclose(hidden @ matrix("2.weights") + matrix("2.bias"), output(model, X), atol=1e-9)


@pytest.mark.parametrize("opener", [load, Predictor.load])
def test_bad_files(opener, good, path):
    for _, file, message in bad_files(good):
        path.write_bytes(file)
        with pytest.raises(ValueError, match=message):
            opener(path)


@given(data=st.data())
def test_any_cut_or_flipped_bit_is_noticed(good, data):
    place = data.draw(st.integers(0, 31) | st.integers(0, len(good) - 1))
    flipped = bytearray(good)
    flipped[place] ^= 1 << data.draw(st.integers(0, 7))
    for file in (good[:place], bytes(flipped)):
        with pytest.raises(ValueError, match="model file"):
            elmcore._elmcore.ModelFile.of_bytes(file)


@pytest.mark.parametrize(
    "state",
    [
        {"os.system": {"dict": {}}},
        {"ELMClassifier": {"dict": {"x": {"type": "eval"}}}},
        {"ELMClassifier": {"dict": {"x": {"array": ["O", [1], "settings"]}}}},
        {"ELMClassifier": {"dict": {"x": [{"array": ["u1", [24], "settings"]}] * 2}}},
        {"ELMClassifier": {"dict": {"x": {"array": ["f8", [10**12], "settings"]}}}},
        {"ELMClassifier": {"dict": {"_chain": {"Chain": {"dict": {"version": 1}}}}}},
        {"random": [True, {"dict": {"bit_generator": "seed", "state": {"dict": {}}}}]},
        {"random": [True, {"dict": {"bit_generator": "MT19937", "state": {"dict": {"pos": -9}}}}]},
        [1, 2],
        b"[" * 100000,
        b"\xff{",
    ],
    ids=range(11),
)
def test_a_state_can_name_nothing_but_data(state, good, path):
    state = state if isinstance(state, bytes) else json.dumps(state).encode()
    path.write_bytes(file_of(entries_of(good) | {"state": text(state)}))
    with pytest.raises(ValueError, match="the model file"):
        load(path)


def test_an_interface_that_does_not_fit(good, path):
    interface = {"task": "regress", "flat": True, "classes": None, "feature_names": None}
    entry = text(json.dumps({"dict": interface}).encode())
    path.write_bytes(file_of(entries_of(good) | {"interface": entry}))
    with pytest.raises(ValueError, match="interface does not fit"):
        Predictor.load(path)


@pytest.mark.parametrize(
    "act", [load, Predictor.load, lambda path: save(fitted("ELMClassifier")[0], path)]
)
def test_bad_paths(act, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        act(tmp_path / "absent" / "model.elm")
    (tmp_path / "folder").mkdir()
    with pytest.raises((IsADirectoryError, PermissionError), match="folder"):
        act(tmp_path / "folder")
    with pytest.raises(
        TypeError, match="path must be a string, a path or a file in binary mode; got int"
    ):
        act(1)
    with pytest.raises(ValueError, match="null character"):
        act("a\0b")
    assert os.listdir(tmp_path) == ["folder"]
    if os.name == "posix":
        os.mkfifo(tmp_path / "pipe")
        with pytest.raises(ValueError, match="regular file"):
            act(tmp_path / "pipe")


def test_a_value_that_cannot_be_saved_is_named(path):
    model = small(ELMClassifier, alpha=Fraction(1, 2))
    with pytest.raises(TypeError, match=r"ELMClassifier\.alpha holds a Fraction"):
        save(model.fit(*problem(model)), path)
    assert not path.exists()


@posix_only
def test_a_full_disk_keeps_the_old_file(good, path):
    path.write_bytes(good)
    code = f"""
        import resource, elmcore
        model = elmcore.RandomFeatures(5000).fit([[0, 1], [1, 0]])
        elmcore.save
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
        try:
            elmcore.save(model, {str(path)!r})
        except OSError as error:
            print(error.strerror)
    """
    assert run_python(code) == "File too large"
    assert path.read_bytes() == good
    assert os.listdir(path.parent) == [path.name]


@posix_only
def test_saving_keeps_links_and_permissions(path, tmp_path):
    path.touch(0o600)
    (tmp_path / "link").symlink_to(path)
    save(fitted("ELMClassifier")[0], tmp_path / "link")
    assert path.stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "link").is_symlink()
    assert isinstance(load(path), ELMClassifier)


@posix_only
def test_a_file_is_whole_while_threads_train_save_and_load(path):
    X, y = problem(ELMClassifier())
    model = small(elmcore.OSELMClassifier, n_warmup=10).fit(X, y)
    save(model, path)
    with ThreadPoolExecutor(2) as pool:
        training = pool.submit(
            lambda: [model.partial_fit(X[:3], y[:3] + i // 50) for i in range(600)]
        )
        saving = pool.submit(lambda: [save(model, path) for _ in range(30)])
        while not saving.done():
            loaded = load(path)
            before = output(loaded, X)
            assert_allclose(output(loaded.partial_fit(X, y, sample_weight=0), X), before, atol=1e-8)
        training.result(), saving.result()


def with_tree(file, entry, change):
    entries = entries_of(file)
    tree = json.loads(entries[entry][3])
    change(tree)
    return file_of(entries | {entry: text(json.dumps(tree).encode())})


LONG = {"range": [0, 10**9, 1]}


@pytest.mark.parametrize("value", [LONG, {"items": ["O", [3], LONG]}, {"tuple": LONG}])
def test_a_few_bytes_cannot_stand_for_much_memory(value, good, path):
    path.write_bytes(with_tree(good, "interface", lambda tree: tree["dict"].update(classes=value)))
    for opener in (load, Predictor.load):
        with pytest.raises(ValueError, match="damaged"):
            opener(path)


def test_labels_that_are_no_text(path):
    X, y = problem(ELMClassifier())
    save(small(ELMClassifier).fit(X, np.where(y > 0, "Y", "N")), path)
    path.write_bytes(sealed(path.read_bytes()[24:].replace("NY".encode("utf-32-le"), b"\x7f" * 8)))
    for opener in (load, Predictor.load):
        with pytest.raises(ValueError, match="is not text"):
            opener(path)


def places_in(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places_in(tree[key])


@for_each(is_estimator)
def test_an_altered_state_is_refused_or_answers(name, path):
    subject, rng = new(name).settle(), np.random.default_rng(0)
    X, y = subject.problem(30)
    save(subject.fit(X, y).model, path)
    file, values = (
        path.read_bytes(),
        [None, 0, -1, 2.5, "x", [], {"tuple": [2]}, {"dict": {}}, 10**12],
    )

    def alter(tree):
        places = list(places_in(tree))
        holder, key = places[rng.integers(len(places))]
        holder[key] = values[rng.integers(len(values))]

    for _ in range(100):
        path.write_bytes(with_tree(file, "state", alter))
        try:
            subject.model = load(path)
        except ValueError:
            continue
        assert np.isfinite(subject.answer(X[:2])).all()


def test_a_request_for_predict_is_saved(path):
    model = small(elmcore.ELMRegressor).fit(*problem(elmcore.ELMRegressor()))
    with sklearn.config_context(enable_metadata_routing=True):
        save(model.set_predict_request(return_std=True).set_fit_request(groups=True), path)
        routing = load(path).get_metadata_routing()
    assert routing.predict.requests["return_std"] is routing.fit.requests["groups"] is True
