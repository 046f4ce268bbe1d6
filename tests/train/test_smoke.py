"""`train smoke-test`. With no GPU here, the check of the device is shown to fail on torch's `meta` device."""

import gc
import json
from importlib.util import find_spec

import pytest
from support import missing, write_lines
from typer.testing import CliRunner

from simlayer import InputError
from simlayer.cli import app
from simlayer.train import smoke

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def torch():
    if not (find_spec("torch") and find_spec("trl")):
        missing("the `train` extra is not installed")
    import torch

    return torch


@pytest.fixture(scope="module")
def run(torch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke")
    gc.freeze()  # each of the ten stages ends with a collection, which would go through all that other tests left
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SIMLAYER_CACHE_MB", "0")
            result = CliRunner().invoke(app, ["train", "smoke-test", "--allow-cpu", "-o", str(folder), "--json"])
    finally:
        gc.unfreeze()
    return folder, result


def test_every_stage_trains_with_and_without_a_lora(run):
    folder, result = run
    checks = json.loads(result.stdout)["checks"]
    assert [check for check in checks if not check["passed"]] == []
    assert (result.exit_code, len(checks)) == (0, 32)
    assert len(list(folder.glob("lora/*/*/adapter"))) == 5 and not list(folder.glob("full/*/*/adapter"))


def test_with_no_gpu_it_refuses_and_writes_nothing(torch, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds no GPU; pass --allow-cpu"):
        smoke.smoke_test(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_with_files_is_refused(tmp_path):
    (tmp_path / "mine").touch()
    with pytest.raises(InputError, match="not empty"):
        smoke.smoke_test(tmp_path, allow_cpu=True)


def test_a_layer_on_another_device_fails_the_check(torch):
    with smoke._devices_used() as used:
        for device in ("cpu", "meta"):
            torch.nn.Linear(1, 1, device=device)(torch.zeros(1, device=device))
    assert not smoke._check_devices("", used, "cpu").passed


@pytest.mark.parametrize(("losses", "falls"), [([2.0] * 6, True), ([1.0, None], False), ([], False)])
def test_a_flat_or_missing_loss_fails_the_check(torch, tmp_path, losses, falls):
    write_lines(tmp_path / "metrics.jsonl", [{"loss": loss} for loss in losses])
    assert not smoke._check_loss("", "sft", tmp_path, falls=falls).passed


def test_a_model_that_learned_nothing_fails_the_checks(run):
    before = run[0] / "full/model/rl"
    assert not smoke._check_weights("", "rl", before, before).passed
    *_, reply = smoke._check_simulation("", run[0] / "lora/world", before, smoke._RUNS["lora"][1], "cpu")
    assert not reply.passed


def test_a_failed_check_is_named_and_the_status_is_1(monkeypatch):
    report = smoke.SmokeReport(
        "cuda", False, [smoke.Check("simulation, full", "the weights are on cuda", False, "cpu")]
    )
    monkeypatch.setattr(smoke, "smoke_test", lambda *_, **__: report)
    result = CliRunner().invoke(app, ["train", "smoke-test"])
    assert result.exit_code == 1 and "FAILED  simulation, full: the weights are on cuda (cpu)" in result.stdout
