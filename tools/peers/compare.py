"""Time tapegrad's training step beside PyTorch and JAX, taking turns, and print the ratios.

Needs a Python with torch, jax and optax: python compare.py --tapegrad build/tapegrad
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from step_common import Workload, bench_command, parser, workloads

HERE = Path(__file__).parent
# Keeping freed memory in the process makes the peers up to 40% faster, so they get that help.
PEER_ENV = os.environ | {
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_MMAP_THRESHOLD_": "1000000000",
    "MALLOC_TOP_PAD_": "268435456",
}
PEERS = {
    "torch-eager": ["step_torch.py"],
    "torch-compile": ["step_torch.py", "--compile"],
    "jax-jit": ["step_jax.py"],
}


def peak_gflops() -> float:
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "peak")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]
        subprocess.run(["cc", *flags, HERE / "fma_peak.c", "-o", probe], check=True)
        return float(subprocess.check_output([probe]))


def peer_ms(peer: str, w: Workload, args: argparse.Namespace) -> float:
    script, *flags = PEERS[peer]
    python = args.torch_python if peer.startswith("torch") else sys.executable
    command = [python, HERE / script, *flags, w.name, f"--table={args.table}", f"--seconds={args.seconds}"]
    return float(subprocess.check_output(command, env=PEER_ENV).split()[2])


def tapegrad_ms(program: str, w: Workload, seconds: float) -> float:
    return float(json.loads(subprocess.check_output(bench_command(program, w, seconds)))["step_ms"])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tapegrad", required=True, help="the program to time")
    options.add_argument("--peer", action="append", choices=PEERS, help="repeatable (default: all)")
    options.add_argument("--torch-python", default=sys.executable, help="a Python with another PyTorch build")
    options.add_argument("--rounds", type=int, default=3)
    args = options.parse_args()
    peak = peak_gflops()
    print(f"peak {peak:.0f} GFLOP/s\nworkload  tapegrad ms  of peak  fastest peer        ms  speed-up")
    ratios = []
    for w in workloads(args):
        times: dict[str, list[float]] = {name: [] for name in ["tapegrad", *(args.peer or PEERS)]}
        for _ in range(args.rounds):
            for name, samples in times.items():
                if name == "tapegrad":
                    samples.append(tapegrad_ms(args.tapegrad, w, args.seconds))
                else:
                    samples.append(peer_ms(name, w, args))
        ours = statistics.median(times.pop("tapegrad"))
        theirs, peer = min((statistics.median(samples), name) for name, samples in times.items())
        ratios.append(theirs / ours)
        share = w.flops / ours / 1e6 / peak
        print(f"{w.name:9} {ours:11.3f} {share:8.0%}  {peer:13} {theirs:8.2f} {ratios[-1]:8.2f}x", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
