"""The optional feature `neural`: a pretrained model's embedding. It uses only public names."""

import hashlib
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from datasette_cbir import (
    VECTOR_SIMILARITY,
    CbirError,
    Feature,
    Method,
    MissingExtra,
    Pixels,
    hookimpl,
    vector_blob,
)

DEFAULT_MODEL = "google/siglip-base-patch16-224"
LOCAL = "local:"
BATCH_SIZE = 16
_loading = threading.Lock()


class Embedder:
    """A vision model of the transformers library, with or without a text side."""

    def __init__(self, location: str) -> None:
        try:
            import torch
            import transformers
        except ImportError:
            raise MissingExtra("neural", "Running a model") from None
        self._torch = torch
        self._device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        try:
            self.name, source, revision = _pinned(location)
            options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
            self._processor = transformers.AutoProcessor.from_pretrained(source, **options)
            model, loading = transformers.AutoModel.from_pretrained(
                source, dtype=torch.float32, output_loading_info=True, **options
            )
        except Exception as error:  # Each library under transformers has errors of its own.
            raise CbirError(
                f"Could not load the model {location}: check its name and your connection"
            ) from error
        if loading["missing_keys"]:  # They would be filled at random, anew in each process.
            raise CbirError(
                f"The model {location} lacks weights for its vectors, as classifiers do"
            )
        self._model = model.to(self._device).eval()
        self._running = threading.Lock()  # A tokenizer is not safe to share between threads.

    def _embed(self, run: Any, **inputs: Any) -> list[dict[str, bytes]]:
        with self._running, self._torch.inference_mode():
            output = run(**self._processor(**inputs, return_tensors="pt").to(self._device))
        pooled = getattr(output, "pooler_output", None)
        if pooled is None:
            raise CbirError(f"The model {self.name} gives no single vector for a picture")
        vectors = pooled.flatten(1).cpu().numpy()
        return [{"neural": vector_blob("neural", vector, model=self.name)} for vector in vectors]

    def describe(self, batch: Sequence[Pixels]) -> list[dict[str, bytes]]:
        run = getattr(self._model, "get_image_features", self._model)
        images = [_on_white(pixels.image) for pixels in batch]
        starts = range(0, len(images), BATCH_SIZE)
        return [v for i in starts for v in self._embed(run, images=images[i : i + BATCH_SIZE])]

    def describe_text(self, words: str) -> dict[str, bytes]:
        if not hasattr(self._model, "get_text_features"):
            raise CbirError(f"The model {self.name} reads no text, so it cannot search by words")
        # SigLIP was trained on lower-case text, padded to its full length.
        length = self._model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        return self._embed(self._model.get_text_features, text=[words.lower()], **options)[0]


def _on_white(image: Image.Image) -> Image.Image:
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def _folder_name(folder: Path) -> str:
    """A name that follows the weights wherever they are, and gives away no path."""
    weights = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.bin")]):
        with path.open("rb") as file:
            weights.update(hashlib.file_digest(file, "sha256").digest())
    return LOCAL + weights.hexdigest()[:16]


def _pinned(location: str) -> tuple[str, str, str | None]:
    """A name that always means the same weights, where they are, and their commit on the hub."""
    from huggingface_hub import hf_hub_download

    if (folder := Path(location).expanduser()).is_dir():
        return _folder_name(folder), str(folder), None
    repository, _, revision = location.partition("@")
    # The hub's cache keeps each commit's files in a folder of its name.
    commit = Path(hf_hub_download(repository, "config.json", revision=revision or None)).parent.name
    return f"{repository}@{commit}", repository, commit


@lru_cache(maxsize=2)
def _load(location: str) -> Embedder:
    if location.startswith(LOCAL):
        raise CbirError("This catalog's model came from a folder: name that folder as the model")
    return Embedder(location)


def load_model(location: str | None) -> Embedder:
    """The model in this folder, or Hugging Face's `NAME` or `NAME@REVISION`, loaded once."""
    with _loading:
        return _load(location or DEFAULT_MODEL)


@hookimpl
def register_features() -> list[Feature]:
    return [Feature("neural", {"neural": bytes}, optional=True, load_model=load_model)]


@hookimpl
def register_methods() -> list[Method]:
    return [Method("neural", "neural", VECTOR_SIMILARITY, "what a pretrained model sees")]
