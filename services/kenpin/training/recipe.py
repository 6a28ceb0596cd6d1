"""The settings that the user left open, chosen from the data."""

import math

import numpy as np

from kenpin.reports.training import Options, Recipe
from kenpin.shapes.arrays import Floats

IMAGE_SIZES = (320, 416, 512, 640)
SMALL_OBJECT_PIXELS = 24  # nine objects in ten should be this large as the model sees them
PHOTOS_SHOWN = {"cpu": 5_000, "gpu": 30_000}
FEWEST_EPOCHS, MOST_EPOCHS = 20, 100
BATCH = 8


def image_size(options: Options, object_sides: Floats) -> int:
    """`object_sides` are the roots of the boxes' areas, as shares of their photos' longer sides."""
    small = float(np.quantile(object_sides, 0.1))
    fitting = (size for size in IMAGE_SIZES if small * size >= SMALL_OBJECT_PIXELS)
    return options.image_size or next(fitting, IMAGE_SIZES[-1])


def recipe(options: Options, size: int, training_photos: int, device: str) -> Recipe:
    epochs = min(max(math.ceil(PHOTOS_SHOWN[device] / training_photos), FEWEST_EPOCHS), MOST_EPOCHS)
    return Recipe(
        epochs=options.epochs or epochs,
        image_size=size,
        batch=BATCH,
        whole_network=device == "gpu" if options.whole_network is None else options.whole_network,
        mirror=options.mirror,
        device=device,
    )
