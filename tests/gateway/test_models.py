import hashlib

import onnx
import onnx.parser
import pytest

from kenpin.errors import KenpinError
from kenpin.store import registry
from kenpin.vision import inspection
from tests.support.runs import do_runs
from tests.support.versions import LEMONS

MODELS = "/v1/projects/default/models"


def send(service, content, filename="lemons.onnx", headers=None, **fields):
    return service.api.post(MODELS, files={"file": (filename, content)}, data=fields, headers=headers)


def tried(service, content, **fields):
    run = send(service, content, **fields).raise_for_status().json()
    do_runs(service)
    return service.api.get(f"/v1/runs/{run['id']}").json()


def stored_models(service):
    return len(list(service.backend.files.keys("models")))


def test_an_upload_becomes_a_version_and_nothing_goes_into_service(service, tiny):
    model = onnx.load(tiny)
    model.metadata_props.add(key="license", value="Apache-2.0")
    content = model.SerializeToString()
    model_id = tried(service, content, labels="\r\n".join(LEMONS))["result"]["model_id"]
    version, first = service.api.get(MODELS).json()["items"]
    described = {"id": model_id, "name": "lemons", "labels": list(LEMONS), "licence": "Apache-2.0", "author": "admin"}
    assert (
        version.items() >= (described | {"origin": "uploaded", "sha256": hashlib.sha256(content).hexdigest()}).items()
    )
    assert service.api.get("/v1/projects/default").json()["model"]["id"] == first["id"]
    assert service.api.get(f"{MODELS}/{model_id}/file").content == content
    assert service.api.get(f"{MODELS}/{model_id}/weights").status_code == 404
    with service.db.read() as connection:
        assert sorted(registry.file_keys(connection)) == sorted(service.backend.files.keys("models"))


@pytest.mark.parametrize(
    ("filename", "content"), [("best.PT", b"x"), ("a.onnx", b"PK\x03\x04"), ("a.onnx", b"\x80\x02")]
)
def test_pytorch_weights_are_refused_at_the_door(service, filename, content):
    assert "Only ONNX can be uploaded" in send(service, content, filename).json()["detail"]
    assert stored_models(service) == 1


def test_only_administrators_upload(service, tiny):
    assert {send(service, b"", headers=service.key(role)).status_code for role in ("client", "reviewer")} == {403}


def test_a_refused_or_cancelled_upload_leaves_no_file(service, tiny):
    service.api.post(f"/v1/runs/{send(service, tiny.read_bytes()).json()['id']}/cancel").raise_for_status()
    assert tried(service, tiny.read_bytes()[:300])["error"].startswith("lemons.onnx is not a whole ONNX model")
    assert stored_models(service) == len(service.api.get(MODELS).json()["items"]) == 1


def external(name="mix"):
    tensor = onnx.TensorProto(name=name, dims=[3, 3, 1, 1], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="beside.bin")
    return tensor


def test_an_upload_cannot_read_the_files_beside_it(tiny, tmp_path):
    model = onnx.load(tiny)
    (tmp_path / "beside.bin").write_bytes(bytes(36))
    model.graph.initializer[0].CopyFrom(external())
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(KenpinError, match="refers to other files"):
        inspection.vet_upload(path)


@pytest.mark.parametrize("place", ["constant", "subgraph", "function", "sparse"])
def test_a_reference_to_another_file_is_found_wherever_it_lies(tiny, tmp_path, place):
    model, constant = onnx.load(tiny), onnx.helper.make_node("Constant", [], ["c"], value=external("c"))
    branch = onnx.helper.make_graph([], "branch", [], [], [external("c")])
    {
        "constant": lambda: model.graph.node.append(constant),
        "subgraph": lambda: model.graph.node.append(onnx.helper.make_node("If", ["x"], ["y"], then_branch=branch)),
        "function": lambda: model.functions.add().node.append(constant),
        "sparse": lambda: model.graph.sparse_initializer.add().values.CopyFrom(external("c")),
    }[place]()
    (path := tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(KenpinError, match="refers to other files"):
        inspection._stated_licence(path)


def test_a_model_that_never_answers_is_stopped(tiny, tmp_path, monkeypatch):
    endless = """
    <ir_version: 8, opset_import: ["" : 18]>
    slow (float[1, 3, 320, 320] images) => (float[1, 7, 100] output0)
    <int64 times = {1000000000000}, bool yes = {1}, int64[3] shape = {1, 7, 100}>
    {
        mean = ReduceMean <keepdims = 0> (images)
        last = Loop (times, yes, mean) <body = again (int64 n, bool go, float x) => (bool on, float y) {
            on = Identity (go)
            y = Sin (x)
        }>
        output0 = Expand (last, shape)
    }
    """
    onnx.save(onnx.parser.parse_model(endless), path := tmp_path / "slow.onnx")
    monkeypatch.setattr(inspection, "TRIAL_SECONDS", 3)
    with pytest.raises(KenpinError, match="took more than 3 s"):
        inspection.vet_upload(path, LEMONS)
