"""Fetches a backbone's files from the Hugging Face hub, and says how to do that elsewhere when it cannot."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from oddspot.errors import WeightsError

# Weights files by preference, each with the config that describes it.
# OpenAI's CLIP comes only as a .bin, which is read with PyTorch's tensors-only loader.
WEIGHTS = {
    "open_clip_model.safetensors": "open_clip_config.json",
    "model.safetensors": "config.json",
    "pytorch_model.bin": "config.json",
}
TOKENIZER = "tokenizer.json"


def cached(name: str, revision: str | None) -> Path | None:
    """The model's folder in the hub's cache, if that holds weights and their config. Uses no network."""
    from huggingface_hub import try_to_load_from_cache

    for weights, config in WEIGHTS.items():
        # A name that the hub does not allow is in no cache.
        try:
            file = try_to_load_from_cache(name, weights, revision=revision)
        except ValueError:
            return None
        if isinstance(file, str):
            return Path(file).parent if Path(file).with_name(config).is_file() else None
    return None


def _command(name: str, revision: str | None) -> str:
    pinned = ["--revision", revision] if revision else []
    return shlex.join(["hf", "download", name, *pinned, "--local-dir", f"weights/{Path(name).name}"])


@contextmanager
def _or_say_how(name: str, needed: Mapping[str, str | None]) -> Iterator[None]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        yield
    except Exception as error:
        commands = " and ".join(f"`{_command(one, revision)}`" for one, revision in needed.items())
        raise WeightsError(
            f"{name} is not a folder here, is not cached whole, and could not be downloaded ({type(error).__name__}). "
            f"On a connected machine run {commands}. Bring that `weights` folder here, "
            "add to it any backbone folder that you already use, and pass --backbone weights"
        ) from error


def download(name: str, revision: str | None, beside: Mapping[str, str | None]) -> Path:
    """The model's folder in the hub's cache, after fetching whatever that lacks.

    `beside` has the names and revisions of other models that the work needs, so that one error can name them all.
    """
    with _or_say_how(name, {name: revision, **beside}):
        from huggingface_hub import hf_hub_download, list_repo_files

        listed = list_repo_files(name, revision=revision)
        weights = [file for file in WEIGHTS if file in listed][:1]
        wanted = [file for file in (*sorted(set(WEIGHTS.values())), TOKENIZER, *weights) if file in listed]
        return [Path(hf_hub_download(name, file, revision=revision)) for file in wanted][-1].parent
