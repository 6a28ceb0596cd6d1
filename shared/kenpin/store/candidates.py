"""The packed form of all that a model saw in an image, those under the threshold included."""

import msgspec
import numpy as np
from sqlalchemy import Connection, select

from kenpin.shapes.detections import Detections
from kenpin.store.tables.jobs import predictions


def pack(candidates: Detections) -> bytes:
    """MessagePack of three columns: the labels, the scores as `<f8` and the boxes as `<f4`."""
    scores, boxes = candidates.scores.astype("<f8"), candidates.boxes.astype("<f4")
    return msgspec.msgpack.encode((candidates.labels.tolist(), scores.tobytes(), boxes.tobytes()))


def unpack(packed: bytes) -> Detections:
    labels, scores, boxes = msgspec.msgpack.decode(packed)
    corners = np.frombuffer(boxes, "<f4").reshape(-1, 4).astype(np.float64)
    return Detections(corners, np.array(labels, dtype=object), np.frombuffer(scores, "<f8"))


def of_job(connection: Connection, job_id: str) -> Detections | None:
    packed = connection.scalar(select(predictions.c.candidates).where(predictions.c.job_id == job_id))
    return None if packed is None else unpack(packed)
