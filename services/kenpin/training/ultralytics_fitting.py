"""The process that `kenpin.training.fitting` starts. It reads an order on standard input, and answers in JSON lines."""

import json
import math
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kenpin.training.workspace import Workspace
from kenpin.vision.cache import write_whole
from kenpin.vision.cores import usable_cores

Tell = Callable[..., None]

_WARM_UP_STEPS = 40


def describe(order: dict[str, Any], tell: Tell) -> None:
    import torch

    labels = list(_detector(order["weights"]).names.values())
    tell(labels=labels, device="gpu" if torch.cuda.is_available() else "cpu")


def fit(order: dict[str, Any], tell: Tell) -> None:
    import torch
    from ultralytics.models.yolo.detect import DetectionTrainer
    from ultralytics.utils.torch_utils import strip_optimizer

    place = Workspace(Path(order["folder"]))
    resuming = place.last.exists()
    history = json.loads(place.history.read_bytes()) if resuming else []

    class Trainer(DetectionTrainer):  # type: ignore[misc]
        def get_model(self, *arguments: Any, **options: Any) -> Any:
            # The CPU's convolutions, too, are quicker in this layout.
            return super().get_model(*arguments, **options).to(memory_format=torch.channels_last)

        def preprocess_batch(self, batch: dict[str, Any]) -> Any:
            tell(step=self.steps_done, steps=self.epochs * len(self.train_loader))
            self.steps_done += 1
            batch["img"] = batch["img"].contiguous(memory_format=torch.channels_last)
            return super().preprocess_batch(batch)

        def resume_training(self, checkpoint: Any) -> None:
            super().resume_training(checkpoint)
            self.steps_done = self.start_epoch * len(self.train_loader)

        def save_model(self) -> Any:
            """Ultralytics overwrites its checkpoints in place, so a crash could leave half of one. Ours are whole."""
            saved = super().save_model()
            history[self.epoch :] = [_epoch(self)]
            write_whole(place.history, json.dumps(history).encode())
            if self.best_fitness == self.fitness:
                write_whole(place.best, self.best.read_bytes())
            if not self.stop:  # The last epoch's cannot be resumed.
                write_whole(place.last, self.last.read_bytes())
            return saved

        def final_eval(self) -> None:
            strip_optimizer(place.best, "final.pt")
            write_whole(place.weights, Path("final.pt").read_bytes())

    settings = {"model": str(place.base), "data": str(place.data / "data.yaml"), "save_dir": str(Path.cwd() / "run")}
    settings |= {"device": "0" if torch.cuda.is_available() else "cpu"}
    trainer = Trainer(overrides=settings | ({"resume": str(place.last)} if resuming else _recipe(order, place)))
    torch.set_num_threads(usable_cores())
    trainer.train()


def _recipe(order: dict[str, Any], place: Workspace) -> dict[str, Any]:
    """Ultralytics' defaults suit many thousands of steps. A small set gets a few hundred, and each has to count."""
    epochs, batch = order["epochs"], order["batch"]
    return {
        "epochs": epochs,
        "imgsz": order["image_size"],
        "batch": batch,
        "nbs": batch,
        "freeze": None if order["whole_network"] else len(_detector(place.base).yaml["backbone"]),
        "optimizer": "AdamW",
        "lr0": 0.001 if order["whole_network"] else 0.002,
        "momentum": 0.9,
        "cos_lr": True,
        "lrf": 0.05,
        "warmup_epochs": min(_WARM_UP_STEPS / math.ceil(order["photos"] / batch), epochs / 5),
        "warmup_bias_lr": 0.0,
        "close_mosaic": math.ceil(epochs / 4),
        "fliplr": 0.5 if order["mirror"] else 0.0,
        "patience": 0,
        "amp": False,  # Its self-test downloads a model.
        "workers": min(usable_cores(), 8),
        "plots": False,
        "verbose": False,
    }


def _epoch(trainer: Any) -> dict[str, float]:
    metrics = trainer.metrics
    return {
        "training_loss": sum(float(loss) for loss in trainer.tloss.values()),
        "validation_loss": sum(float(loss) for name, loss in metrics.items() if name.startswith("val/")),
        "ap50": float(metrics["metrics/mAP50(B)"]),
        "ap": float(metrics["metrics/mAP50-95(B)"]),
    }


def _detector(weights: str | Path) -> Any:
    from ultralytics.nn.tasks import DetectionModel, load_checkpoint

    model, _ = load_checkpoint(str(weights))
    if type(model) is not DetectionModel:
        sys.exit(f"it holds a {type(model).__name__}, and Kenpin trains YOLO detectors (YOLOv8, YOLO11, YOLO26).")
    return model


def _refuse_the_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        raise ConnectionError("Kenpin trains offline.")


def _keep_offline() -> None:
    sys.addaudithook(_refuse_the_network)
    from ultralytics.utils import USER_CONFIG_DIR, callbacks

    callbacks.add_integration_callbacks = lambda _: None  # They report to every experiment tracker that is installed.
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # Nothing is drawn, yet a missing font is downloaded.
        (USER_CONFIG_DIR / font).touch()


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    os.nice(max(10 - os.nice(0), 0))
    order = json.load(sys.stdin)

    def tell(**news: object) -> None:
        """It raises once nobody listens, so that training never outlives its caller."""
        answers.write(f"{json.dumps(news)}\n")

    try:
        _keep_offline()
        {"describe": describe, "fit": fit}[order["task"]](order, tell)
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    main()
