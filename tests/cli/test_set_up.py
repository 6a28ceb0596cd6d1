from dataclasses import replace

import pytest

from kenpin.cli.set_up import set_up
from kenpin.errors import ConflictError
from tests.support.models import tiny_model
from tests.support.reviewing import SURE, set_policy


def start_with(service, model):
    settings = service.backend.settings.model_copy(update={"model": str(model)})
    set_up(replace(service.backend, settings=settings), None)


def test_a_policy_limited_to_the_old_models_labels_does_not_hide_what_a_new_one_finds(service, tmp_path):
    set_policy(service, labels=["red"])
    start_with(service, tiny_model(tmp_path / "parts.onnx", labels=("bolt", "nut", "gear")))
    assert service.job(SURE)["result"]["counts"] == {"bolt": 1}


def test_a_model_of_which_the_policy_hides_every_label_is_refused(service, tmp_path):
    set_policy(service, labels=["red"])
    with pytest.raises(ConflictError, match="Project 'default' cannot change to cool"):
        start_with(service, tiny_model(tmp_path / "cool.onnx", labels=("green", "blue", "Blue")))
    assert service.job(SURE)["result"]["counts"] == {"red": 1}
