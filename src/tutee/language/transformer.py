"""BERT and DeBERTa-v3 from their published weights, in NumPy: a few short texts are not worth a compilation."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from safetensors import SafetensorError
from safetensors.numpy import load_file

from tutee.core.errors import InputError, require

FILES = ("config.json", "tokenizer.json", "model.safetensors")
MOST_TOKENS = 128  # DeBERTa counts distances exactly up to here
WORDS = "embeddings.word_embeddings.weight"


class Transformer:
    def __init__(self, name: str, kind: str) -> None:
        """`name` is a hub id or a folder, and `kind` the `model_type` that it must have."""
        tokenizers = require("tokenizers", "language")
        try:
            config, tokenizer, weights = (_fetched(name, file) for file in FILES)
            self.config = json.loads(config.read_bytes())
            if self.config["model_type"] != kind:
                raise ValueError(f"it is a {self.config['model_type']} model")
            stored = {
                key.removeprefix("deberta.").removeprefix("bert."): one for key, one in load_file(weights).items()
            }
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise InputError(
                f"Could not load the language model {name}: {str(error).splitlines()[0]}\n"
                f"Give the Hugging Face id of a {kind} model, or a folder with {', '.join(FILES)}."
            ) from error
        self.weights = {key: one if key == WORDS else one.astype(np.float32, copy=False) for key, one in stored.items()}
        self.tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)

    def embed(self, texts: list[str]) -> np.ndarray:
        """A BERT sentence model's mean token for each text, at unit length."""
        encodings = self.tokenizer.encode_batch(texts)
        places = np.concatenate([np.arange(len(one)) for one in encodings])
        x = self._words(encodings) + self.weights["embeddings.position_embeddings.weight"][places]
        x += self.weights["embeddings.token_type_embeddings.weight"][0]

        def scores(layer: str, query: np.ndarray, key: np.ndarray) -> np.ndarray:
            return query @ key.mT / query.shape[-1] ** 0.5

        means = np.stack([one.mean(0) for one in self._encode(x, encodings, ("query", "key", "value"), scores)])
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    def entailment(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        """A DeBERTa classifier's log odds that each pair's second text follows from its first."""
        encodings = self.tokenizer.encode_batch(pairs)
        longest, centre = max(map(len, encodings)), self.config["position_buckets"]
        near = self.weights["encoder.rel_embeddings.weight"][centre - longest : centre + longest]
        near, projected = self._normalised("encoder.LayerNorm", near), {}

        def scores(layer: str, query: np.ndarray, key: np.ndarray) -> np.ndarray:
            """Content to content, content to distance, and distance to content (He et al., 2021)."""
            if layer not in projected:
                projected[layer] = [self._heads(f"{layer}.{name}_proj", near) for name in ("query", "key")]
            (far_query, far_key), (row, column) = projected[layer], np.indices((query.shape[1],) * 2)
            distance = row - column + longest
            relative = (query @ far_key.mT)[:, row, distance] + (key @ far_query.mT)[:, column, distance]
            return (query @ key.mT + relative) / (3 * query.shape[-1]) ** 0.5

        encoded = self._encode(self._words(encodings), encodings, ("query_proj", "key_proj", "value_proj"), scores)
        logits = self._dense("classifier", _gelu(self._dense("pooler.dense", np.stack([one[0] for one in encoded]))))
        index = {label.lower(): index for label, index in self.config["label2id"].items()}["entailment"]
        return logits[:, index] - np.logaddexp.reduce(np.delete(logits, index, 1), axis=1)

    def _encode(
        self, x: np.ndarray, encodings: list[Any], names: tuple[str, ...], scores: Callable[..., np.ndarray]
    ) -> list[np.ndarray]:
        """The texts' tokens lie one after another, so that none is padding."""
        cuts, x = np.cumsum([len(one) for one in encodings])[:-1], self._normalised("embeddings.LayerNorm", x)
        for index in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{index}"
            own = f"{layer}.attention.self"
            texts = zip(*(np.split(self._heads(f"{own}.{name}", x), cuts, axis=1) for name in names), strict=True)
            mixed = np.concatenate(
                [scipy.special.softmax(scores(own, query, key), -1) @ value for query, key, value in texts], 1
            )
            x = self._added(f"{layer}.attention.output", x, mixed.swapaxes(0, 1).reshape(x.shape))
            x = self._added(f"{layer}.output", x, _gelu(self._dense(f"{layer}.intermediate.dense", x)))
        return np.split(x, cuts)

    def _words(self, encodings: list[Any]) -> np.ndarray:
        return self.weights[WORDS][np.concatenate([one.ids for one in encodings])].astype(np.float32)

    def _dense(self, name: str, x: np.ndarray) -> np.ndarray:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _heads(self, name: str, x: np.ndarray) -> np.ndarray:
        return self._dense(name, x).reshape(len(x), self.config["num_attention_heads"], -1).swapaxes(0, 1)

    def _added(self, name: str, x: np.ndarray, change: np.ndarray) -> np.ndarray:
        return self._normalised(f"{name}.LayerNorm", x + self._dense(f"{name}.dense", change))

    def _normalised(self, name: str, x: np.ndarray) -> np.ndarray:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_eps"])
        return x * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


def _gelu(x: np.ndarray) -> np.ndarray:
    return x * scipy.special.ndtr(x)


def _fetched(name: str, file: str) -> Path:
    """The hub is asked only for a file that is not yet on this machine."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder / file
    hub = require("huggingface_hub", "language")
    if not isinstance(path := hub.try_to_load_from_cache(name, file), str):
        logging.getLogger("tutee").info(f"Downloading {file} of {name}, once. Your text stays on this machine.")
        path = hub.hf_hub_download(name, file)
    return Path(path)
