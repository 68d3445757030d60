"""What verify_gpt2.py and time_files.py share: the programs under test, and the real model."""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download


def run(*command: str | Path) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode(errors='replace')}")
    return done


def build_probe(build: Path) -> Path:
    run("cmake", "--build", build, "--target", "tapegrad_cli", "model_probe")
    return build / "model_probe"


def model_folder(name: str) -> Path:
    """A local folder, or a model of the Hugging Face hub, downloaded to its usual cache."""
    if Path(name).is_dir():
        return Path(name)
    files = ["config.json", "model.safetensors", "vocab.json", "merges.txt", "tokenizer*.json"]
    return Path(snapshot_download(name, allow_patterns=files))
