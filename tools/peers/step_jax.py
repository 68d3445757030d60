"""One float32 training step of a GPT-2-style model in JAX, compiled whole by XLA."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from step_common import Workload, parser, report, workloads

rng = np.random.default_rng(0)


def init(w: Workload) -> dict[str, Any]:
    def table(*shape: int) -> Array:
        return jnp.asarray(rng.normal(0, 0.02, shape), jnp.float32)

    def dense(inputs: int, outputs: int) -> tuple[Array, Array]:
        return table(inputs, outputs), jnp.zeros(outputs)

    def scale() -> tuple[Array, Array]:
        return jnp.ones(d), jnp.zeros(d)

    d = w.width
    blocks = [
        (scale(), dense(d, 3 * d), dense(d, d), scale(), dense(d, 4 * d), dense(4 * d, d))
        for _ in range(w.layers)
    ]
    return {"tokens": table(w.vocab, d), "positions": table(w.context, d), "blocks": blocks, "norm": scale()}


def norm(x: Array, p: tuple[Array, Array]) -> Array:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * p[0] + p[1]


def loss_of(w: Workload, params: dict[str, Any], ids: Array, targets: Array) -> Array:
    b, t, d = w.batch, w.context, w.width
    x = (params["tokens"][ids] + params["positions"]).reshape(b * t, d)
    for norm1, qkv, mix, norm2, up, down in params["blocks"]:
        q, k, v = (norm(x, norm1) @ qkv[0] + qkv[1]).reshape(b, t, 3, w.heads, -1).transpose(2, 0, 3, 1, 4)
        scores = jnp.where(jnp.tri(t, dtype=bool), q @ k.swapaxes(-1, -2) * (d // w.heads) ** -0.5, -jnp.inf)
        x = x + (jax.nn.softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(b * t, d) @ mix[0] + mix[1]
        x = x + jax.nn.gelu(norm(x, norm2) @ up[0] + up[1]) @ down[0] + down[1]
    logits = norm(x, params["norm"]) @ params["tokens"].T
    return optax.softmax_cross_entropy_with_integer_labels(logits, targets.reshape(-1)).mean()


def run(w: Workload, seconds: float) -> None:
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3, weight_decay=0.1))
    params = init(w)
    state = optimiser.init(params)

    @partial(jax.jit, donate_argnums=(0, 1))
    def update(params: Any, state: Any, ids: Array, targets: Array) -> tuple[Any, Any, Array]:
        loss, grads = jax.value_and_grad(partial(loss_of, w))(params, ids, targets)
        updates, state = optimiser.update(grads, state, params)
        return optax.apply_updates(params, updates), state, loss

    def step() -> float:
        nonlocal params, state
        ids, targets = rng.integers(w.vocab, size=(2, w.batch, w.context), dtype=np.int32)
        params, state, loss = update(params, state, ids, targets)
        return float(loss)

    report("jax-jit", w, step, seconds)


if __name__ == "__main__":
    args = parser(__doc__).parse_args()
    for workload in workloads(args):
        run(workload, args.seconds)
