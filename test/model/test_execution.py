"""Every way of running the network gives the boxes of plain PyTorch in fp32."""

import numpy as np
import pytest
import torch

from quadfusion_ros import Tracker, TrackerConfig
from quadfusion_ros.boxes import iou
from quadfusion_ros.cli.main import main
from quadfusion_ros.data.demo_clip import demo_clip
from quadfusion_ros.errors import SetupError
from quadfusion_ros.evaluation.speed.fidelity import Twins
from quadfusion_ros.model import hub
from quadfusion_ros.model.execution import device
from quadfusion_ros.model.execution.cuda_graph import require_same
from quadfusion_ros.model.execution.runtime import Runtime

needs_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")


def twin_boxes(**settings):
    if hub.cached_folder(TrackerConfig().sam2_model) is None:
        pytest.skip("SAM 2.1 has not been downloaded")
    clip = demo_clip(100, (320, 240), night=False)
    pairs = Twins(TrackerConfig(preset="fast", **settings)).boxes(clip.frames[:6], clip.boxes[0])
    assert len(pairs) == 5
    return np.array(pairs).transpose(1, 0, 2)


def test_onnx_in_fp32_is_within_a_pixel_of_pytorch():
    exact, fast = twin_boxes(device="cpu", runtime="onnx", precision="fp32")
    assert np.abs(exact - fast).max() < 1


@pytest.mark.parametrize(
    "settings",
    [
        {"device": "cpu"},
        {"device": "cpu", "precision": "bf16"},
        pytest.param({"device": "cuda"}, marks=needs_gpu),
    ],
)
def test_fast_precisions_keep_the_box(settings):
    assert iou(*twin_boxes(**settings)).mean() > 0.97


def test_export_writes_standard_operators_only(tmp_path):
    import onnx

    assert main(["export", str(tmp_path), "--preset", "fast"]) == 0
    files = sorted(tmp_path.glob("*.onnx"))
    steps = [file.name.partition("-")[0] for file in files]
    assert steps == ["discriminate", "encode", "follow", "fuse", "fuse", "index", "prompt", "write"]
    for file in files:
        nodes = onnx.load(file).graph.node
        assert {node.domain for node in nodes} == {""}
        assert not {node.op_type for node in nodes} & {"Loop", "Scan", "If"}


class Doubler(torch.nn.Module):
    def forward(self, values):
        return (2 * values,)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_graph_serves_any_batch_and_keeps_earlier_outputs():
    step = Runtime(TrackerConfig(device="cuda")).step("double", Doubler)
    inputs = [torch.arange(3.0 * count).reshape(count, 3) for count in (1, 5, 6, 1, 30)]
    outputs = [step(values)[0] for values in inputs]
    for values, doubled in zip(inputs, outputs, strict=True):
        assert doubled.float().cpu().equal(2 * values)


@pytest.mark.parametrize("replayed", [1.1, float("nan")])
def test_a_graph_that_differs_from_the_plain_step_is_an_error(replayed):
    require_same("encode", (torch.tensor([1.001]),), (torch.ones(1),))
    with pytest.raises(SetupError, match="encode step differs"):
        require_same("encode", (torch.tensor([replayed]),), (torch.ones(1),))


@no_gpu
def test_a_gpu_that_torch_cannot_use_stops_start_up_unless_the_cpu_is_chosen(monkeypatch, tmp_path):
    monkeypatch.setattr(device, "NVIDIA_DEVICE_FILES", (tmp_path,))
    with pytest.raises(SetupError, match="Install a CUDA build of torch"):
        Tracker()
    assert str(device.place(TrackerConfig(device="cpu"))) == "256 px on cpu, onnx int8"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"device": "gpu"}, "device must be auto, cpu, cuda"),
        ({"runtime": "torch", "precision": "int8"}, "precision must be fp32 or fp16 or bf16"),
        ({"onnx_provider": "Tensorrt"}, "this ONNX Runtime has"),
        ({"sam2_model": "/no/such/folder"}, "neither a folder nor a hub model id"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(settings, cause):
    with pytest.raises((ValueError, SetupError), match=cause):
        Tracker(TrackerConfig(**{"device": "cpu", **settings}))
