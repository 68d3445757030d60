"""One float32 training step of a GPT-2-style model in PyTorch, as an expert would write it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from step_common import Workload, parser, report, workloads
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, w: Workload, fused: bool) -> None:
        super().__init__()
        self.heads, self.fused = w.heads, fused
        self.norm1, self.norm2 = nn.LayerNorm(w.width), nn.LayerNorm(w.width)
        self.qkv, self.mix = nn.Linear(w.width, 3 * w.width), nn.Linear(w.width, w.width)
        self.up, self.down = nn.Linear(w.width, 4 * w.width), nn.Linear(4 * w.width, w.width)

    def forward(self, x: Tensor) -> Tensor:
        b, t, d = x.shape
        q, k, v = self.qkv(self.norm1(x)).view(b, t, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        if self.fused:
            heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            future = torch.ones(t, t, dtype=torch.bool).triu(1)
            heads = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(future, -torch.inf).softmax(-1) @ v
        x = x + self.mix(heads.transpose(1, 2).reshape(b, t, d))
        # The erf form is PyTorch's faster GELU on CPUs.
        return x + self.down(F.gelu(self.up(self.norm2(x))))


class Model(nn.Module):
    def __init__(self, w: Workload, fused: bool = True) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(w.vocab, w.width) * 0.02)
        self.positions = nn.Parameter(torch.randn(w.context, w.width) * 0.02)
        self.blocks = nn.Sequential(*(Block(w, fused) for _ in range(w.layers)))
        self.norm = nn.LayerNorm(w.width)

    def hidden(self, ids: Tensor) -> Tensor:
        positions = self.positions if ids.shape[1] == len(self.positions) else self.positions[: ids.shape[1]]
        return self.norm(self.blocks(F.embedding(ids, self.tokens) + positions))

    def forward(self, ids: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(F.linear(self.hidden(ids), self.tokens).flatten(0, 1), targets.flatten())


def make_step(w: Workload, compiled: bool = False, fused: bool = True) -> Callable[[], float]:
    model = Model(w, fused)
    forward = torch.compile(model, dynamic=False) if compiled else model
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=0.1, fused=True)

    def step() -> float:
        ids, targets = torch.randint(w.vocab, (2, w.batch, w.context))
        loss = forward(ids, targets)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        return loss.item()

    return step


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--compile", action="store_true")
    args = options.parse_args()
    torch.set_flush_denormal(True)
    for workload in workloads(args):
        peer = "torch-compile" if args.compile else "torch-eager"
        report(peer, workload, make_step(workload, args.compile), args.seconds)
