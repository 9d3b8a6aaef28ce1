"""Our steps against `transformers`' own video model, shrunk to the same window."""

import pytest
import torch

from quadfusion_ros import TrackerConfig
from quadfusion_ros.model.hub import model_folder
from quadfusion_ros.model.sam2.checkpoint import Checkpoint
from quadfusion_ros.model.sam2.decoder import BoxHead, MemoryHead
from quadfusion_ros.model.sam2.encoder import Encoder
from quadfusion_ros.model.sam2.memory import ANCHOR, MemoryIndexer, MemoryWriter

SIZE, GRID = 256, 16
BOX = (96.0, 80.0, 160.0, 150.0)  # corners


@pytest.fixture(scope="module")
def clip():
    """A red block that slides over a smooth background."""
    seed = torch.Generator().manual_seed(0)
    blotches = torch.rand(1, 3, 8, 8, generator=seed)
    background = torch.nn.functional.interpolate(blotches, SIZE, mode="bilinear")[0] * 160
    frames = background.permute(1, 2, 0).to(torch.uint8).repeat(4, 1, 1, 1)
    for index, frame in enumerate(frames):
        frame[80:150, 96 + 6 * index : 160 + 6 * index] = torch.tensor([240, 30, 30])
    return frames


def stock_masks(clip, folder):
    from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

    config = Sam2VideoConfig.from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = SIZE
    config.memory_attention_rope_feat_sizes = [GRID, GRID]
    config.vision_config.backbone_feature_sizes = [[64, 64], [32, 32], [GRID, GRID]]
    config.vision_config.backbone_config.window_size_per_stage = [8, 4, GRID, GRID // 2]
    model = Sam2VideoModel.from_pretrained(folder, config=config).eval()
    session = Sam2VideoInferenceSession(video_height=SIZE, video_width=SIZE, dtype=torch.float32)
    prompt = {
        "point_coords": torch.tensor(BOX).reshape(1, 1, 2, 2),
        "point_labels": torch.tensor([[[2, 3]]], dtype=torch.int32),
    }
    session.add_point_inputs(session.obj_id_to_idx(1), 0, prompt)
    session.obj_with_new_inputs = [1]
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    pixels = ((clip / 255 - mean) / deviation).permute(0, 3, 1, 2)
    return [model(session, frame=frame).pred_masks[0, 0] for frame in pixels]


def our_masks(clip, folder, thinning):
    checkpoint = Checkpoint.open(folder)
    encode = Encoder(checkpoint, SIZE)
    prompt, follow, write = (step(checkpoint, GRID) for step in (BoxHead, MemoryHead, MemoryWriter))
    index = MemoryIndexer(checkpoint, GRID, thinning)
    features = encode(clip[:1])
    masks = prompt(*features, torch.tensor(BOX).reshape(1, 2, 2) / SIZE)
    results = [masks.logits[0, 0]]
    # A prompted frame's mask is stored as certain.
    memories = [write(features.coarse, 1e4 * masks.logits[:, 0])[0][0]]
    pointers = [masks.pointers[0, 0]]
    for now in range(1, len(clip)):
        features = encode(clip[now : now + 1])
        ages = now - torch.arange(now + 1)
        recency = torch.tensor([ANCHOR, *(ages[1:-1] - 1), 0])
        bias = torch.tensor([0.0] * now + [-1e4])  # the last slot is empty, and full of junk
        slots = (
            torch.stack([*memories, memories[0] * -3]),
            torch.stack([*pointers, pointers[0] * -3]),
            recency,
            ages.float(),
            bias,
        )
        masks = follow(*features, *index(*(tensor[None] for tensor in slots)))
        best = 1 + masks.qualities[0, 1:].argmax()
        results.append(masks.logits[0, best])
        memories.append(write(features.coarse, masks.logits[:, best])[0][0])
        pointers.append(masks.pointers[0, best])
    return results


@torch.no_grad()
def test_masks_match_the_stock_video_model(clip):
    folder = model_folder(TrackerConfig().sam2_model)
    for ours, stock in zip(our_masks(clip, folder, 1), stock_masks(clip, folder), strict=True):
        assert 200 < (stock > 0).sum() < 400  # the block covers 280 cells
        # The stock model rounds its memories to bf16.
        torch.testing.assert_close(ours, stock, atol=0.05, rtol=0.005)


@torch.no_grad()
def test_thinned_memories_give_nearly_the_same_masks(clip):
    folder = model_folder(TrackerConfig().sam2_model)
    for whole, thinned in zip(*(our_masks(clip, folder, n) for n in (1, 2)), strict=True):
        assert ((whole > 0) != (thinned > 0)).sum() < 0.05 * (whole > 0).sum()
