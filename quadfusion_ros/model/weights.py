"""Weight files: safetensors that say which format, base and model they are for."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from quadfusion_ros.output import replacing

FORMAT_VERSION = 1
_KEY = "quadfusion"


@dataclass(frozen=True, eq=False)
class Weights:
    path: Path
    base: str
    config: dict[str, Any]  # what the model is built from, as JSON gives it back
    tensors: dict[str, Tensor]

    def load_into(self, model: nn.Module) -> None:
        try:
            model.load_state_dict(self.tensors)
        except RuntimeError as error:
            raise ValueError(f"{self.path} does not fit the {self.base} model: {error}") from error


def save_weights(
    path: str | Path, tensors: Mapping[str, Tensor], base: str, config: Mapping[str, Any]
) -> None:
    """Write the whole file or none of it. Equal arguments give equal bytes."""
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    for name, tensor in stored.items():
        if not tensor.isfinite().all():
            raise ValueError(f"{path} was not written: {name} is not finite")
    header = {"format": FORMAT_VERSION, "base": base, "config": dict(config)}
    metadata = {_KEY: json.dumps({**header, "checksum": _checksum(header, stored)})}
    with replacing(Path(path)) as draft:
        draft.write_bytes(save(stored, metadata))


def load_weights(path: str | Path, base: str | None = None) -> Weights:
    """Read a file, and refuse it if it is damaged or for another base than the one given."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"there is no weights file at {path}")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get(_KEY, "null"))
            if not isinstance(header, dict):
                raise ValueError(f"{path} was not written by `quadfusion train`")
            # Copies, because a mapped file may be overwritten while the tracker runs.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a .safetensors file from `quadfusion train` ({error})"
        ) from error
    if header.get("format") != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {header.get('format')} and this release reads {FORMAT_VERSION}; "
            "update quadfusion_ros"
        )
    if header.pop("checksum", None) != _checksum(header, tensors):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    if base not in (None, header["base"]):
        raise ValueError(f"{path} holds weights for base {header['base']}, not for base {base}")
    return Weights(path, header["base"], header["config"], tensors)


def _checksum(header: dict[str, Any], tensors: dict[str, Tensor]) -> int:
    checksum = zlib.crc32(json.dumps(header).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum
