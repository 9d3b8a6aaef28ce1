"""The steps of QuadFusion on the SAM 2.1 base, compiled for one runtime."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.model import merge
from quadfusion_ros.model.execution.runtime import Runtime
from quadfusion_ros.model.hub import model_folder
from quadfusion_ros.model.inspector import thumbnail
from quadfusion_ros.model.sam2.checkpoint import Checkpoint
from quadfusion_ros.model.sam2.decoder import BoxHead, MemoryHead
from quadfusion_ros.model.sam2.discriminant import Discriminant
from quadfusion_ros.model.sam2.encoder import STRIDE, Encoder
from quadfusion_ros.model.sam2.exposure import Exposure
from quadfusion_ros.model.sam2.memory import MemoryIndexer, MemoryWriter


class Sam2Steps:
    def __init__(self, config: TrackerConfig, runtime: Runtime) -> None:
        size = runtime.placement.window_size
        self.grid = grid = size // STRIDE
        folder = model_folder(config.sam2_model)
        weights = cache(lambda: Checkpoint.open(folder))
        here = Path(__file__).parent

        def sources(*names: str) -> list[Path]:
            code = (here / f"{name}.py" for name in ("checkpoint", *names))
            return [folder / "config.json", folder / "model.safetensors", *code]

        memory = sources("positions", "memory")
        heads = sources("positions", "memory", "decoder", "encoder")
        self.encode = runtime.step(
            "encode",
            lambda: nn.Sequential(Exposure(), Encoder(weights(), size)),
            sources("encoder", "exposure", "../imagenet"),
        )
        self.prompt = runtime.step("prompt", lambda: BoxHead(weights(), grid), heads, exact=True)
        self.follow = runtime.step("follow", lambda: MemoryHead(weights(), grid), heads)
        self.write = runtime.step("write", lambda: MemoryWriter(weights(), grid), memory)
        self.index = runtime.step("index", lambda: MemoryIndexer(weights(), grid), memory)
        self.discriminate = runtime.step(
            "discriminate", Discriminant, [here / "discriminant.py"], exact=True
        )
        # Loaded now, so that a bad file stops start-up rather than the first fused frame.
        merger = merge.load_merge(config.weights, runtime.scan_backend)
        parts = ("merge", "inspector", "cues", "mfm", "orders", "scan/parallel", "sam2/steps")
        code = [here.parent / f"{part}.py" for part in parts]
        settings = torch.tensor(list(repr(merger.config).encode()))
        tensors = {**merger.state_dict(), "config": settings}
        self.fuse = runtime.step("fuse", lambda: _Fuser(merger), code, tensors, exact=True)


class _Fuser(nn.Module):
    """Merges all three feature levels of S sensors, each (B, S, tokens, channels)."""

    def __init__(self, merger: nn.Module) -> None:
        super().__init__()
        self.merger = merger

    def forward(
        self,
        coarse: Tensor,
        middle: Tensor,
        fine: Tensor,
        windows: Tensor,
        templates: Tensor,
        history: Tensor,
        sensors: Tensor,
        language: Tensor,
        has_language: Tensor,
    ) -> tuple[Tensor, ...]:
        thumbnails = thumbnail(windows)
        coarse, weights, history = self.merger(
            coarse, templates, sensors[0], language, has_language, thumbnails, history
        )
        middle, fine = merge.blend_level(middle, weights), merge.blend_level(fine, weights)
        return coarse, middle, fine, weights.mean(2), history
