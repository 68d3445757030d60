"""Prints a table of random workloads for compare.py --table: python random_shapes.py SEED [COUNT]"""

import random
import sys

from step_common import Workload


def draw(rng: random.Random, index: int) -> Workload:
    """Odd widths, head sizes and batches. One in four has batch 1, and one a vocabulary of 5,000."""
    while True:
        heads = rng.randint(1, 7)
        batch = 1 if index % 4 == 0 else rng.randint(2, 45)
        vocab = 5000 if index % 4 == 1 else rng.randint(3, 300)
        w = Workload(
            f"r{index}",
            rng.randint(1, 5),
            heads,
            heads * rng.randint(5, 50),
            rng.randint(4, 300),
            batch,
            vocab,
        )
        if w.flops < 2e10:
            return w


if __name__ == "__main__":
    generator = random.Random(int(sys.argv[1]))
    print(*Workload._fields, sep="\t")
    for i in range(int(sys.argv[2]) if len(sys.argv) > 2 else 8):
        print(*draw(generator, i), sep="\t")
