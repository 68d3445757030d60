"""Times distilgpt2 beside transformers: scoring, generating and a fine-tuning step.

cmake --build build --target tapegrad_cli time_interfaces
python tools/peers/time_gpt2.py build TEXT [--llama-bench PROGRAM]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import torch
from model_probe import model_folder, run
from step_common import Workload, bench_command, median_seconds
from transformers import AutoModelForCausalLM, AutoTokenizer

TOKENS = 100
STEP = Workload("distilgpt2", layers=6, heads=12, width=768, context=256, batch=2, vocab=50257)


def process_seconds(*command: str | Path) -> float:
    """The best of three runs, loading included."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run(*command)
        times.append(time.perf_counter() - start)
    return min(times)


def llama_seconds(program: str, weights: dict[str, torch.Tensor], folder: str) -> float:
    """llama.cpp's time for TOKENS tokens, on the same float32 weights, without loading or sampling."""
    import gguf

    writer = gguf.GGUFWriter(f"{folder}/model.gguf", "gpt2")
    writer.add_block_count(STEP.layers)
    writer.add_head_count(STEP.heads)
    writer.add_embedding_length(STEP.width)
    writer.add_feed_forward_length(4 * STEP.width)
    writer.add_context_length(1024)
    writer.add_layer_norm_eps(1e-5)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(STEP.vocab)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, STEP.layers)
    for name, tensor in weights.items():
        values = tensor.T if ".h." in name and tensor.dim() == 2 else tensor
        writer.add_tensor(
            names.get_name(name, try_suffixes=(".weight", ".bias")), values.contiguous().numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    options = ["-p", "0", "-n", str(TOKENS), "-t", str(torch.get_num_threads()), "-r", "3", "-o", "json"]
    return TOKENS / json.loads(run(program, "-m", f"{folder}/model.gguf", *options).stdout)[0]["avg_ts"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("text", type=Path, help="its first 6,500 characters are scored")
    parser.add_argument("--llama-bench", help="llama.cpp's benchmark program; needs the gguf package")
    args = parser.parse_args()
    program, folder = args.build / "tapegrad", model_folder("distilbert/distilgpt2")
    model = AutoModelForCausalLM.from_pretrained(folder)
    text = args.text.read_text()[:6500]
    ids = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids

    def show(job: str, ours: float, theirs: float) -> None:
        print(f"{job:36}{ours:8.3f} s{theirs:8.3f} s{theirs / ours:7.2f}x", flush=True)

    @torch.no_grad()
    def score(scorer: torch.nn.Module = model) -> None:
        for window in ids.split(1024, 1):
            scorer(window, labels=window)

    def load_and_score() -> None:
        AutoTokenizer.from_pretrained(folder)(text)
        score(AutoModelForCausalLM.from_pretrained(folder))

    def generate() -> None:
        model.generate(
            ids[:, :1], min_new_tokens=TOKENS, max_new_tokens=TOKENS, do_sample=True, pad_token_id=0
        )

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "text").write_text(text)
        ours = process_seconds(program, "eval", folder, "--text", f"{scratch}/text")
        show(f"load and score {ids.numel()} tokens", ours, median_seconds(load_and_score, 0))
        show("the same, the peer already loaded", ours, median_seconds(score, 0))
        ours = float(run(args.build / "time_interfaces", "generate", str(TOKENS), folder).stdout)
        show(f"generate {TOKENS} tokens", ours, median_seconds(generate, 0))
        if args.llama_bench:
            weights = {name: value.detach() for name, value in model.named_parameters()}
            show("the same, beside llama.cpp", ours, llama_seconds(args.llama_bench, weights, scratch))

    adamw = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    batch = ids[0, : STEP.batch * STEP.context].view(STEP.batch, -1)

    def step() -> None:
        adamw.zero_grad()
        model(batch, labels=batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        adamw.step()

    ours = json.loads(run(*bench_command(program, STEP, 0)).stdout)["step_ms"] / 1e3
    show("fine-tuning step, 2 x 256 tokens", ours, median_seconds(step, 0))


if __name__ == "__main__":
    main()
