"""The names of a model's classes."""

from collections.abc import Sequence

from kenpin.vision.signature import ModelError

_COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,"
    "wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,"
    "chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,"
    "toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)
COCO_LABELS = tuple(_COCO.split(","))


def choose_labels(given: Sequence[str] | None, own: Sequence[str] | None, classes: int) -> tuple[str, ...]:
    """The user's names if there are any, otherwise the model's own."""
    labels = given or own
    if not labels:
        raise ModelError(f"The model has {classes} classes and does not name them. Give its labels, in class order.")
    if len(labels) != classes:
        raise ModelError(f"The model has {classes} classes, but {len(labels)} labels were given.")
    return tuple(labels)
