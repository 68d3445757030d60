"""Checks tapegrad against transformers: a real GPT-2 read from its folder, and exports of every kind."""

import argparse
import json
import random
import shutil
import sys
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import torch
from model_probe import build_probe, model_folder, run
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT = "The history of the printing press begins"


def mixed_unicode() -> str:
    """Seeded runs of characters from all of Unicode 3.2, among the cases that GPT-2's pattern singles out."""
    draw = random.Random(0)
    known = [c for c in map(chr, range(1, 0x30000)) if unicodedata.ucd_3_2_0.category(c) not in ("Cn", "Cs")]
    common = [" ", "  ", "\n", "\r\n", "\t", "'s", "'ll", "'", "the", "42", "\u00a0", "\u3000", "\u0085", "#"]
    common += ["<|endoftext|>", "<|end", "🙂", "👩‍💻", "é", "e\u0301", "日本語", "привет", "مرحبا", "a" * 300]
    return "".join(draw.choice(known if draw.random() < 0.3 else common) for _ in range(200_000))


class Checker:
    def __init__(self, build: Path, work: Path) -> None:
        self.probe = build_probe(build)
        self.tapegrad = build / "tapegrad"
        self.work = work
        self.failures = 0

    def report(self, what: str, passed: bool, detail: str = "") -> None:
        print(f"{'ok  ' if passed else 'FAIL'} {what}{': ' if detail else ''}{detail}", flush=True)
        self.failures += not passed

    def write(self, name: str, text: str) -> Path:
        (self.work / name).write_bytes(text.encode())
        return self.work / name

    def ids(self, what: str, ours: Path, theirs: Path, text: str) -> None:
        got = np.frombuffer(run(self.probe, "ids", ours, self.write("text", text)).stdout, np.int32)
        expected = AutoTokenizer.from_pretrained(theirs)(text, verbose=False).input_ids
        self.report(f"{what}, token ids", got.tolist() == expected, f"{len(expected)} tokens")

    def logits(self, what: str, ours: Path, theirs: Path, text: str, tolerance: float) -> None:
        got = np.frombuffer(run(self.probe, "logits", ours, self.write("text", text)).stdout, np.float32)
        model = AutoModelForCausalLM.from_pretrained(theirs).eval()
        ids = AutoTokenizer.from_pretrained(theirs)(text, verbose=False).input_ids[: model.config.n_positions]
        expected = model(torch.tensor([ids])).logits.numpy().ravel()
        worst = float(np.abs(got - expected).max())
        self.report(
            f"{what}, logits", worst <= tolerance, f"{len(ids)} positions differ by at most {worst:.1e}"
        )

    def greedy(self, folder: Path) -> None:
        options = ["--prompt", PROMPT, "--temperature", "0", "--max-tokens", "50", "--json"]
        got = json.loads(run(self.tapegrad, "sample", folder, *options).stdout)["samples"][0]
        tokenizer = AutoTokenizer.from_pretrained(folder)
        prompt = tokenizer(PROMPT, return_tensors="pt")
        model = AutoModelForCausalLM.from_pretrained(folder).eval()
        new = model.generate(**prompt, max_new_tokens=50, do_sample=False)[0, prompt.input_ids.shape[1] :]
        self.report("greedy text", len(new) == 50 and got == tokenizer.decode(new), f"{len(new)} tokens")

    def export(self, what: str, source: Path, text: str, tolerance: float) -> None:
        """Exports `source`, compares, has transformers save the folder again, and reads that."""
        out, again = self.work / "export", self.work / "again"
        run(self.tapegrad, "export", source, out)
        self.ids(f"export of {what}", source, out, text)
        self.logits(f"export of {what}", source, out, text, tolerance)
        AutoModelForCausalLM.from_pretrained(out).save_pretrained(again)
        AutoTokenizer.from_pretrained(out).save_pretrained(again)
        before, after = (
            run(self.probe, "logits", folder, self.work / "text").stdout for folder in (source, again)
        )
        self.report(f"export of {what}, saved again by transformers", before == after)
        shutil.rmtree(out)
        shutil.rmtree(again)

    def pretrained(self, folder: Path, text: str) -> None:
        split = self.work / "split"
        split.mkdir()
        for name in ("config.json", "model.safetensors", "vocab.json", "merges.txt"):
            (split / name).symlink_to((folder / name).resolve())
        self.ids("the text", folder, folder, text)
        self.ids("mixed Unicode", folder, folder, mixed_unicode())
        self.ids("mixed Unicode, from vocab.json", split, folder, mixed_unicode())
        self.logits("the text", folder, folder, text[:8000], 1e-3)
        self.greedy(folder)
        self.export("the pretrained model", folder, mixed_unicode()[:300], 1e-3)

    def trained(self, text: str) -> None:
        text = text[:20_000] + " naïve  日本\t🙂\n"
        data = self.write("data.txt", text)
        pairs = self.write("pairs.tsv", "".join(f"{i} and {i + 1}\t{2 * i + 1}\n" for i in range(200)))
        cases: list[tuple[str, list[str | Path], str]] = [
            ("reverse", ["reverse"], "0123456789012345="),
            ("modadd", ["modadd"], "12 100 ="),
            ("characters", ["--text", data], text),
            ("words", ["--text", data, "--tokens", "words"], text),
            ("lines, sinusoidal", ["--lines", data, "--positions", "sinusoidal"], "naïve"),
            ("no positions", ["--text", data, "--positions", "none"], text),
            ("pairs", ["--pairs", pairs, "--tokens", "words", "--output-tokens", "chars"], "17 and 18"),
        ]
        for what, options, sample in cases:
            model = self.work / "model.safetensors.gz"
            run(self.tapegrad, "train", *options, "--steps", "30", "-o", model, "--force")
            self.export(what, model, sample, 1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a text file, such as tiny Shakespeare")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--build", type=Path, default=Path("build"))
    arguments = parser.parse_args()
    text = arguments.text.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as work, torch.no_grad():
        checker = Checker(arguments.build, Path(work))
        checker.pretrained(model_folder(arguments.model), text)
        checker.trained(text)
    sys.exit(checker.failures > 0)


if __name__ == "__main__":
    main()
