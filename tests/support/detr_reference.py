"""What `transformers` makes of the test photos. Run as a script: PyTorch must not share a process with the engines."""

import sys

import numpy as np
from skimage import data

SIZES = [(320, 416), (333, 197)]
PHOTOS = {
    "small": (data.coffee, {"size": {"shortest_edge": 480, "longest_edge": 1333}}),
    "large": (lambda: data.astronaut().repeat(2, axis=0).repeat(2, axis=1), {}),
}


def main(repository, revision, out):
    import transformers

    model = transformers.DetrForObjectDetection.from_pretrained(repository, revision=revision)
    processor = transformers.DetrImageProcessorPil.from_pretrained(repository, revision=revision)
    model.eval().requires_grad_(False)
    saved = {}
    for height, width in SIZES:
        pixels = processor(data.coffee(), size={"height": height, "width": width}, return_tensors="pt").pixel_values
        outputs = model(pixels)
        arrays = {"pixel_values": pixels, "logits": outputs.logits, "pred_boxes": outputs.pred_boxes}
        saved |= {f"{height} {name}": array.numpy() for name, array in arrays.items()}
    for name, (pixels, options) in PHOTOS.items():
        photo = pixels()
        outputs = model(**processor(photo, return_tensors="pt", **options))
        (found,) = processor.post_process_object_detection(outputs, threshold=0.1, target_sizes=[photo.shape[:2]])
        order = found["scores"].argsort(descending=True)
        saved[f"{name} labels"] = [model.config.id2label[index] for index in found["labels"][order].tolist()]
        saved |= {f"{name} {key}": found[key][order].numpy() for key in ("scores", "boxes")}
    np.savez(out, **saved)


if __name__ == "__main__":
    main(*sys.argv[1:])
