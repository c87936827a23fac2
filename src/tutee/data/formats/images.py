"""Columns of image files and of encoded images."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tutee.core.memory import require_memory
from tutee.data.table import CellError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")


def decode_images(images: Sequence[Path | bytes]) -> np.ndarray:
    """`[count, height, width, 3]` bytes."""
    from PIL import Image

    frames = np.empty(0, np.uint8)
    for row, item in enumerate(images):
        try:
            with Image.open(io.BytesIO(item) if isinstance(item, bytes) else item) as image:
                shape = (image.height, image.width, 3)
                if row == 0:
                    require_memory(len(images) * image.height * image.width * 3, "A column of images")
                    frames = np.empty((len(images), *shape), np.uint8)
                if shape != frames.shape[1:]:
                    raise CellError(row, f"the image has shape {shape}, the first {frames.shape[1:]}. Resize them")
                frames[row] = np.asarray(image.convert("RGB"))
        except (OSError, Image.DecompressionBombError) as error:
            raise CellError(row, f"its image cannot be read ({error}). Supply it, or leave the column out") from error
    return frames
