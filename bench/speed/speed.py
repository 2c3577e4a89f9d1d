"""Every hot path beside its fastest peer. Takes up to an hour and 10 GiB of memory."""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import elmcore
import races
from races import Run

AVX2 = {"ELMCORE_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell"}
AVX2 |= {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
AVX2 |= {"MKL_ENABLE_INSTRUCTIONS": "AVX2"}
ROWS, PIXELS = 60_000, 784


@dataclass(frozen=True)
class Race:
    title: str
    job: str
    sizes: tuple[object, ...]
    peers: tuple[str, ...]
    operations: float = 0  # of the textbook method
    dtype: str = "f8"
    ours: str = "elmcore"


def ridge_operations(rows: int, cols: int) -> float:
    return min(rows, cols) ** 2 * (max(rows, cols) + min(rows, cols) / 3)


def image_race(ours: str, nodes: int, peer: str, rows: int = ROWS) -> Race:
    inputs = 700 if ours == "HELMClassifier" else PIXELS
    operations = ridge_operations(rows, nodes) + 2 * rows * inputs * nodes
    title = f"{ours.replace('Classifier', '')}, MNIST, {nodes} nodes".replace("HELM", "H-ELM")
    return Race(title, "images", (nodes, rows), (peer,), operations, "f4", ours)


def ridge_race(rows: int, cols: int) -> Race:
    title = f"`ridge`, {rows} × {cols}"
    return Race(title, "ridge", (rows, cols), ("SciPy",), ridge_operations(rows, cols))


def all_races(bfloat16: bool) -> Iterator[Race]:
    yield image_race("HELMClassifier", 12000, "recipe")
    for nodes in (1000, 4000, 12000):
        yield image_race("ELMClassifier", nodes, "hpelm")
    yield image_race("ELM, settings given", 1000, "hpelm")
    for name, rows in (("glass", 149), ("diabetes", 537), ("dna", 2000), ("satimage", 4435)):
        for nodes in (100, 1000):
            title, operations = f"ELM, {name}, {nodes} nodes", ridge_operations(rows, nodes)
            yield Race(title, "table", (name, nodes), ("hpelm", "RBFSampler"), operations, "f4")
    # Lasso, with a precomputed Gram matrix, takes several times as long as NumPy here.
    yield Race("`fista`, 700 × 784", "autoencoder", (ROWS, 700), ("FISTA in NumPy",))
    yield Race("`fista`, 1000 × 20000", "wide lasso", (1000, 20000), ("skglm", "Lasso"))
    for cols in (50, 200, 1000, 8000):
        yield ridge_race(cols // 4, cols)
        for rows in (16000,) if cols > 200 else (5 * cols, 16000):
            yield ridge_race(rows, cols)
    for rows, cols in ((20000, 200), (5000, 1000), (1000, 5000)):
        peers = ("RidgeCV, svd", "RidgeCV, eigen")
        yield Race(f"`ridge_path`, {rows} × {cols}", "ridge_path", (rows, cols), peers)
    modes = ("eager", "compiled", "compiled, bfloat16")[: 2 + bfloat16]
    torch = tuple(f"PyTorch, {mode}" for mode in modes)
    yield Race("SDAE epoch, 784-800", "sdae", (), torch, 10 * ROWS * PIXELS * 800, "f4")


def quick_races() -> Iterator[Race]:
    """Small sizes, and only peers that need nothing installed."""
    yield image_race("HELMClassifier", 800, "recipe", rows=1000)
    yield Race("ELM, glass", "table", ("glass", 100), ("RBFSampler",))
    yield Race("`fista`, tall", "autoencoder", (500, 30), ("FISTA in NumPy",))
    yield Race("`fista`, wide", "wide lasso", (100, 2000), ("Lasso",))
    yield ridge_race(250, 50)
    yield Race("`ridge_path`", "ridge_path", (500, 50), ("RidgeCV, svd",))


@dataclass(frozen=True)
class Track:
    peer_python: str
    settings: dict[str, str]
    rounds: int

    def run(self, race: Race, who: str, seed: int, **settings: str) -> Run:
        python = sys.executable if who == race.ours else self.peer_python
        arguments: tuple[object, ...] = race.job, who, seed, json.dumps(race.sizes)
        if race.job == "sdae":
            arguments = who.removeprefix("PyTorch, "), seed
        script = "sdae_contestant.py" if race.job == "sdae" else "speed_contestant.py"
        run = races.start(python, script, *arguments, **self.settings, **settings)
        run.setdefault("quality", run.get("loss"))
        print(race.title, who, run, sep="; ", file=sys.stderr, flush=True)
        return run

    def hold(self, race: Race) -> tuple[list[Run], str, list[Run]]:
        """In turns. A peer that takes twice as long as another runs only once."""
        ours: list[Run] = []
        peers: dict[str, list[Run]] = {peer: [] for peer in race.peers}
        for seed in range(self.rounds):
            ours.append(self.run(race, race.ours, seed))
            for peer, runs in peers.items():
                if races.needs_turn(runs):
                    runs.append(self.run(race, peer, seed))
            least = min(map(races.seconds, peers.values()))
            peers = {peer: runs for peer, runs in peers.items() if races.seconds(runs) < 2 * least}
        fastest = min(peers, key=lambda peer: races.seconds(peers[peer]))
        return ours, fastest, peers[fastest]

    def peak_rate(self, dtype: str, size: int) -> float:
        race = Race("Product", "product", (size, dtype), ())
        return 2 * size**3 / float(self.run(race, "NumPy", 0)["least"])


def line(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def heading(*titles: str) -> list[str]:
    return ["", line(*titles), "|---" * len(titles) + "|"]


def duration(runs: list[Run]) -> str:
    seconds = races.seconds(runs)
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def quality(race: Race, runs: list[Run]) -> str:
    style = {"images": ".2f", "table": ".1f", "ridge": ".0e", "ridge_path": ".5g", "sdae": ".3f"}
    return format(mean(run["quality"] for run in runs), style.get(race.job, ".7g"))


def beside_peers(track: Track, chosen: list[Race], size: int) -> list[str]:
    peak = {dtype: track.peak_rate(dtype, size) for dtype in ("f4", "f8")}
    lines = [f"Peak: {peak['f4'] / 1e9:.0f} GFLOP/s in float32, {peak['f8'] / 1e9:.0f} in float64."]
    titles = "Time", "Fastest peer", "Its time", "Ratio", "Quality", "Peak memory, GiB"
    lines += heading("Work", *titles, "Share of peak")
    for race in chosen:
        ours, peer, theirs = track.hold(race)
        ratio = races.speedup(ours, theirs)
        share = race.operations / races.seconds(ours) / peak[race.dtype]
        cells = (
            *(race.title, duration(ours), peer, duration(theirs), f"{ratio:.2f}"),
            f"{quality(race, ours)}, {quality(race, theirs)}",
            f"{races.memory(ours):.2f}, {races.memory(theirs):.2f}",
            f"{share:.0%}" if share else "",
        )
        lines.append(line(*cells))
        print(lines[-1], file=sys.stderr, flush=True)
    return lines


def on_threads(track: Track, chosen: list[Race]) -> list[str]:
    lines = heading("Work", "One thread", "Two threads", "Ratio")
    for race in chosen:
        pairs = [
            [track.run(race, race.ours, seed, OMP_NUM_THREADS=count) for count in "12"]
            for seed in range(track.rounds)
        ]
        one, two = map(list, zip(*pairs, strict=True))
        ratio = median(a["seconds"] / b["seconds"] for a, b in pairs)
        lines.append(line(race.title, duration(one), duration(two), f"{ratio:.2f}"))
    return lines


def at_sizes(track: Track, sizes: list[tuple[str, int, int]]) -> list[str]:
    lines = heading("Work", "Rows", "Time", "Test accuracy, %", "Peak memory, GiB")
    for model, nodes, rows in sizes:
        race = image_race(model, nodes, "", rows)
        runs = [track.run(race, model, 0)]
        memory = f"{races.memory(runs):.2f}"
        lines.append(line(race.title, rows, duration(runs), quality(race, runs), memory))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python with the peers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="only the rows whose titles hold this text")
    parser.add_argument("--avx2", action="store_true", help="hold everyone to AVX2")
    parser.add_argument("--no-bfloat16", action="store_true", help="where PyTorch must emulate it")
    parser.add_argument("--quick", action="store_true", help="only check that it works")
    parser.add_argument("--out", type=Path, default=Path("out"), help="for the tables")
    arguments = parser.parse_args()
    elmcore.show_config()
    quick, settings = arguments.quick, AVX2 if arguments.avx2 else {}
    if quick:
        settings = settings | {"SPEED_SECONDS": "0"}
    track = Track(arguments.peer_python, settings, 1 if quick else arguments.rounds)
    every = quick_races() if quick else all_races(not (arguments.avx2 or arguments.no_bfloat16))
    chosen = [race for race in every if arguments.only in race.title]
    lines = beside_peers(track, chosen, 100 if quick else 3000)
    if quick:
        lines += on_threads(track, chosen[-1:]) + at_sizes(track, [("ELMClassifier", 50, 200)])
    elif not (arguments.only or arguments.avx2):
        helm, elm = image_race("HELMClassifier", 12000, ""), "ELMClassifier"
        lines += on_threads(track, [helm, image_race(elm, 4000, ""), ridge_race(16000, 4000)])
        sizes = [(elm, 4000, ROWS), (elm, 4000, 10 * ROWS), (helm.ours, 25000, ROWS)]
        sizes += [(helm.ours, 12000, ROWS), ("H-ELM and `save`", 12000, ROWS)]
        lines += at_sizes(track, sizes)
    arguments.out.mkdir(exist_ok=True)
    (arguments.out / "speed.md").write_text("\n".join(lines) + "\n", "utf-8")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
