"""A frozen pretrained image encoder, which turns the images in a row into features."""

import hashlib
import logging
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tutee.core import tensors
from tutee.core.errors import InputError, require
from tutee.core.files import cache_folder, staged
from tutee.core.spaces import UNBOUNDED, Box, Group, Space, holds_image, leaves

CLIP = "openai/clip-vit-base-patch32"
BATCH = 32
log = logging.getLogger("tutee")


def model_name(setting: str) -> str:
    """The hub id or absolute folder that an `encoder` setting stands for."""
    if setting.lower() in ("clip", "true"):
        return CLIP
    return str(Path(setting).expanduser().resolve()) if Path(setting).expanduser().is_dir() else setting


@cache
def _load(name: str) -> tuple[Any, dict[str, Any]]:
    """The vision model, and its preprocessing settings. Only safetensors are read, and no code from the hub."""
    transformers = require("transformers", "vision")
    require("torch", "vision")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        preparation = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not load the image encoder {name}: {str(error).splitlines()[0]} Give a Hugging Face id or a "
            "folder that holds a Transformers vision model with safetensors weights."
        ) from error
    return getattr(model, "vision_model", model).float().eval().requires_grad_(False), preparation


def image_module(name: str, space: Box) -> Any:
    """A PyTorch module from flat images `[count, width]` to features. It resizes whole images, with no crop."""
    torch, (model, preparation) = require("torch", "vision"), _load(name)
    size = preparation.get("crop_size") or preparation.get("size") or 224
    side = size if isinstance(size, int) else next(iter(size.values()))
    mean, deviation = (
        torch.tensor(preparation.get(key, [0.5] * 3)).view(1, -1, 1, 1) for key in ("image_mean", "image_std")
    )
    shape, low, high = (*space.shape, 1)[:3], min(space.low), max(space.high)
    low, high = (low, high) if high < UNBOUNDED else (0.0, 1.0)
    if shape[space.channel_axis] not in (1, 3):
        raise InputError(f"A pretrained encoder takes grey or RGB images, not shape {space.shape}. Leave encoder out.")

    class Encoder(torch.nn.Module):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, rows: Any) -> Any:
            images = rows.reshape(-1, *shape).movedim(1 + space.channel_axis, 1)
            images = torch.nn.functional.interpolate((images - low) / (high - low), (side, side), mode="bilinear")
            output = self.model(pixel_values=(images - mean) / deviation)
            hidden = output.last_hidden_state
            # A classifier's checkpoint has no pooler, and the one that Transformers adds to it is random.
            return hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))

    return Encoder().eval()


class PretrainedEncoder:
    def __init__(self, name: str, space: Space) -> None:
        if not holds_image(space):
            raise InputError("The encoder setting is for image observations, and these have none. Leave it out.")
        self.name, self.space = name, space
        self.modules = [
            image_module(name, part) if isinstance(part, Box) and part.is_image else None
            for _, part, _ in leaves(space)
        ]

    def feature_space(self) -> Space:
        blank = np.zeros((1, leaves(self.space)[-1].span.stop), np.float32)
        parts = zip(leaves(self.space), self.modules, self._pieces(blank), strict=True)
        spaces = tuple(leaf.space if module is None else Box(piece.shape[1:]) for leaf, module, piece in parts)
        return Group("tuple", tuple(map(str, range(len(spaces)))), spaces)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        batches = (rows[start : start + BATCH].astype(np.float32) for start in range(0, len(rows), BATCH))
        return np.concatenate([np.concatenate(self._pieces(batch), axis=1) for batch in batches])

    def cached(self, rows: np.ndarray) -> np.ndarray:
        """Kept on disk under a digest of the rows, their space and the model's own weights."""
        digest = hashlib.sha256(repr(self.space).encode())
        digest.update(np.ascontiguousarray(rows).data)
        for weights in _load(self.name)[0].state_dict().values():
            digest.update(weights.contiguous().numpy().data)
        path = cache_folder("features") / f"{digest.hexdigest()}.safetensors"
        if not path.exists():
            log.info(f"Encoding {len(rows):,} observations with {self.name}. Later runs on this data reuse them.")
            with staged(path) as draft:
                tensors.save(draft, {"features": self(rows)}, self.name)
        return tensors.load(path, str)[0]["features"]

    def _pieces(self, rows: np.ndarray) -> list[np.ndarray]:
        torch = require("torch", "vision")
        with torch.inference_mode():
            return [
                rows[:, leaf.span] if module is None else module(torch.from_numpy(rows[:, leaf.span])).numpy()
                for leaf, module in zip(leaves(self.space), self.modules, strict=True)
            ]
