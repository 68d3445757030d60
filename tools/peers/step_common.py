"""Workload table and timing loop shared by the peer benchmarks."""

import argparse
import csv
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("workloads.tsv")


class Workload(NamedTuple):
    name: str
    layers: int
    heads: int
    width: int
    context: int
    batch: int
    vocab: int

    @property
    def flops(self) -> float:
        """Matrix work of one training step, counting only the causal half of attention."""
        per_layer = 12 * self.width**2 + self.width * (self.context + 1)
        return 6.0 * self.batch * self.context * (self.layers * per_layer + self.width * self.vocab)


def parser(description: str) -> argparse.ArgumentParser:
    p = argparse.ArgumentParser(description=description)
    p.add_argument("names", nargs="*", help="workloads to run (default: all)")
    p.add_argument("--table", type=Path, default=TABLE)
    p.add_argument("--seconds", type=float, default=3.0, help="timed seconds per workload")
    return p


def read_table(table: Path = TABLE) -> list[Workload]:
    with table.open() as f:
        return [Workload(r[0], *map(int, r[1:])) for r in list(csv.reader(f, delimiter="\t"))[1:]]


def workloads(args: argparse.Namespace) -> list[Workload]:
    return [w for w in read_table(args.table) if not args.names or w.name in args.names]


def bench_command(program: str | Path, w: Workload, seconds: float) -> list[str]:
    shape = [f"--{field}={getattr(w, field)}" for field in Workload._fields[1:]]
    return [str(program), "bench", *shape, f"--seconds={seconds}", "--json"]


def median_seconds(call: Callable[[], object], seconds: float) -> float:
    """The median of at least five calls, after three that compile and warm up."""
    for _ in range(3):
        call()
    times: list[float] = []
    total = 0.0
    while len(times) < 5 or total < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return statistics.median(times)


def report(peer: str, w: Workload, step: Callable[[], float], seconds: float) -> None:
    """Print: peer, workload, median ms per step, GFLOP/s."""
    median = median_seconds(step, seconds)
    print(f"{peer}\t{w.name}\t{median * 1e3:.3f}\t{w.flops / median / 1e9:.1f}", flush=True)
