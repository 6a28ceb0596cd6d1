"""The published weights in, an ONNX file out, with the inputs and outputs that `transformers` names."""

import json
from pathlib import Path

import onnx
from onnx import TensorProto, helper
from safetensors.numpy import load_file

from kenpin.vision.cache import write_whole
from kenpin.vision.detr.backbone import backbone
from kenpin.vision.detr.graph import Graph
from kenpin.vision.detr.transformer import heads, transformer
from kenpin.vision.families.labels import COCO_LABELS

_OPSET = 17


def assemble(weights: Path, target: Path) -> None:
    graph = Graph(load_file(weights))
    heads(graph, transformer(graph, backbone(graph, "pixel_values")))
    queries = len(graph.weights["model.query_position_embeddings.weight"])
    columns = len(graph.weights["class_labels_classifier.bias"])
    inputs = [_tensor("pixel_values", 1, 3, "height", "width")]
    outputs = [_tensor("logits", 1, queries, columns), _tensor("pred_boxes", 1, queries, 4)]
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "detr", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="kenpin",
    )
    helper.set_model_props(model, {"labels": json.dumps(COCO_LABELS), "license": "Apache-2.0"})
    write_whole(target, model.SerializeToString())


def _tensor(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
