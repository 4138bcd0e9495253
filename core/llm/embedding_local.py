"""Embedding models that run in this process. Each is downloaded once, and read from disk after that."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from platformdirs import user_cache_path

from core.base.errors import UnavailableError
from core.llm.embedding_ngrams import Vectors, beside_ngrams

if TYPE_CHECKING:
    from fastembed import TextEmbedding

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_SIZE = 384
_loading = threading.Lock()


def model_folder() -> Path:
    """The folder for downloaded models: outside the data folder, so that all workspaces share a download."""
    return user_cache_path("vetloop", appauthor=False) / "models"


def embed_by_default(texts: list[str]) -> Vectors:
    return beside_ngrams(texts, lambda words: embed_with(DEFAULT_MODEL, words), _DEFAULT_SIZE)


def embed_with(name: str, texts: list[str]) -> Vectors:
    with _loading:
        model = _load(name)
    # One at a time: in a batch, a quantized model's vector depends on the other texts.
    return np.array(list(model.embed(texts, batch_size=1)), dtype=np.float32)


def model_names() -> list[str]:
    with _loading:
        return sorted((model["model"] for model in _fastembed().list_supported_models()), key=str.lower)


@cache
def _fastembed() -> type["TextEmbedding"]:
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    source, file = ModelSource(hf=DEFAULT_MODEL), "onnx/model_quantized.onnx"
    TextEmbedding.add_custom_model(DEFAULT_MODEL, PoolingType.MEAN, True, source, _DEFAULT_SIZE, file)
    return TextEmbedding


@cache
def _load(name: str) -> "TextEmbedding":
    try:
        # More threads gain nothing on one short text, and spin while they wait.
        return _fastembed()(name, str(model_folder()), threads=1)
    except Exception as error:  # The hub, the tokenizer and the runtime each have errors of their own.
        raise UnavailableError(
            f"The embedding model {name} could not be downloaded or read. It is fetched once from "
            f"Hugging Face into {model_folder()}. Check the network, copy that folder from another machine, "
            f"or choose another embedder in Settings. ({error})"
        ) from error
