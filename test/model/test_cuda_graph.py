"""What a CUDA graph asks of the steps and of their batches, checked without a GPU."""

from contextlib import nullcontext
from copy import deepcopy
from types import SimpleNamespace

import pytest
import torch
from support.small_ostrack import stirred
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.model import hub
from quadfusion_ros.model.execution.cuda_graph import GraphStep
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.tracking.bases import make_base, warm_up


class OffTheHost(TorchDispatchMode):
    """Refuses any array on the host. A meta tensor itself refuses to be read back."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        for value in tree_leaves((args, kwargs, result)):
            assert not (torch.is_tensor(value) and value.is_cpu and value.ndim), operator
        return result


class Rehearsal(Runtime):
    """Also runs each step on the meta device as a capture does: once to warm up, then strictly."""

    def step(self, name, build, *_, **__):
        module = build().eval()
        elsewhere = deepcopy(module).to("meta")

        def step(*inputs):
            moved = [tensor.to("meta") for tensor in inputs]
            elsewhere(*moved)
            with OffTheHost():
                elsewhere(*moved)
            self.rehearsed.add(name)
            return tuple(module(*inputs))

        self.steps[name] = step
        return step


@torch.no_grad()
@pytest.mark.parametrize("base", ["sam2", "ostrack"])
def test_no_step_copies_from_or_to_the_host(base, tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    weights = ""
    if base == "ostrack":
        stirred().save(weights := str(tmp_path / "small.safetensors"))
    elif hub.cached_folder(TrackerConfig().sam2_model) is None:
        pytest.skip("SAM 2.1 has not been downloaded")
    config = TrackerConfig(
        base=base, weights=weights, device="cpu", runtime="torch", precision="fp32"
    )
    runtime = Rehearsal(config)
    runtime.rehearsed = set()
    warm_up(make_base(config, runtime))
    assert runtime.rehearsed == runtime.steps.keys()


def test_any_batch_is_padded_or_split_to_a_few_graphs(monkeypatch):
    captured = []

    def plain(first, second):
        return first + second, first.sum(1)

    def capture(_, slots):
        outputs = plain(*slots)

        def replay():
            for output, value in zip(outputs, plain(*slots), strict=True):
                output.copy_(value)

        captured.append(len(slots[0]))
        return SimpleNamespace(replay=replay), slots, outputs

    monkeypatch.setattr(GraphStep, "_capture", capture)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    step = GraphStep("sum", plain, torch.device("cpu"), None)
    batches = [torch.randn(2, count, 3) for count in (5, 6, 30, 72, 49)]
    results = [step(*batch) for batch in batches]
    torch.testing.assert_close(results, [plain(*batch) for batch in batches])
    assert captured == [6, 24, 1]
