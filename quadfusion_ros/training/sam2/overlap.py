"""How well masks fit true boxes. Masks are logits (B, H, W); boxes are fractions of the window."""

import torch
from torch import Tensor
from torch.nn import functional

from quadfusion_ros.boxes import iou
from quadfusion_ros.model.clarity import box_fit, box_spans
from quadfusion_ros.model.sam2.decoder import Masks
from quadfusion_ros.model.sam2.memory import ANCHOR
from quadfusion_ros.tracking.bases.sam2.components import components, extent


def first_frame_bank(memories: Tensor, pointers: Tensor, slots: int = 1) -> tuple[Tensor, ...]:
    """The indexer's inputs for a memory bank that holds only the first frame."""
    zeros = torch.zeros(len(pointers), slots, device=pointers.device)
    bias = zeros - 1e4 * (torch.arange(slots, device=pointers.device) > 0)
    contents = (torch.stack([tensor] * slots, 1) for tensor in (memories, pointers))
    return *contents, zeros.long() + ANCHOR, zeros + 15, bias


def chosen_mask(masks: Masks) -> Tensor:
    """The tracking mask that the head itself rates best."""
    best = 1 + masks.qualities[:, 1:].argmax(1)
    return masks.logits[torch.arange(len(best)), best].float()


def box_overlap(logits: Tensor, boxes: Tensor) -> Tensor:
    """The IoU of the box that the tracker would make of each mask."""
    objects = map(components, logits.detach().float().contiguous().cpu().numpy())
    found = [extent(main[0][0]) if main else (0, 0, 0, 0) for main in objects]
    return torch.from_numpy(iou(found, boxes.cpu().numpy())).float()


def box_loss(logits: Tensor, boxes: Tensor) -> Tensor:
    """1 − `box_fit`, which needs no true mask, plus a little for whatever lies outside the box."""
    columns, rows = box_spans(boxes, logits.shape[-1])
    inside = rows[:, :, None] * columns[:, None]
    stray = (logits.sigmoid() * (1 - inside)).sum((1, 2)) / inside.sum((1, 2))
    # Without this term a mask that has vanished would get no gradient.
    vanished = functional.softplus(
        -(logits - 1e4 * (inside < inside.amax((1, 2), True) / 2)).amax((1, 2))
    )
    return 1 - box_fit(logits, boxes) + 0.2 * torch.log1p(stray) + 0.03 * vanished


def token_errors(logits: Tensor, boxes: Tensor) -> Tensor:
    """For each token (B, N), the share of its pixels on which mask and box differ."""
    columns, rows = box_spans(boxes, logits.shape[-1])
    errors = (logits.sigmoid() - rows[:, :, None] * columns[:, None]).abs()
    return functional.avg_pool2d(errors[:, None], 4).flatten(1)
