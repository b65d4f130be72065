"""SAM 2.1's operations on one frame. The network holds no state, so any number of trackers can share it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from olives.core.arrays import Image, to_float
from olives.trackers.base import Prompt
from olives.trackers.lens import Window
from olives.trackers.sam2.bank import Bank
from olives.trackers.sam2.encoder import Encoder, Features, as_map, as_tokens
from olives.trackers.sam2.kernels import use_dense
from olives.trackers.sam2.recall import Recall

Click = tuple[float, float, int]
"""x and y in the network's pixels, and one of the labels below."""

NO_CLICK, OFF_OBJECT, ON_OBJECT, TOP_LEFT, BOTTOM_RIGHT = range(-1, 4)

_GPU_BATCH_PIXELS = 4 * 1024**2
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Outline(NamedTuple):
    """The decoder's answer for one object."""

    logits: Tensor | None
    """(1, 1, size / 4, size / 4), above 0 on the object; None when it is absent."""
    pointer: Tensor
    confidence: float


class Guesses(NamedTuple):
    """Each starts with a row for every prompt."""

    logits: Tensor
    """(prompts, one or three outlines, size / 4, size / 4)."""
    qualities: Tensor
    """The IoU that it expects of each outline."""
    tokens: Tensor
    presence: Tensor


def clicks_in(prompt: Prompt, window: Window, size: int) -> list[Click]:
    """The box's corners and then the points, in the pixels of a network that sees `window`."""
    clicks: list[Click] = []
    if prompt.box is not None:
        x0, y0, x1, y1 = prompt.box
        clicks += [(x0, y0, TOP_LEFT), (x1, y1, BOTTOM_RIGHT)]
    clicks += [(x, y, ON_OBJECT) for x, y in prompt.points] + [(x, y, OFF_OBJECT) for x, y in prompt.negative]
    across, down = (size / window.size).tolist()
    return [((x - window.left) * across, (y - window.top) * down, label) for x, y, label in clicks]


def resize(x: Tensor, height: int, width: int, *, antialias: bool = False) -> Tensor:
    return F.interpolate(x, (height, width), mode="bilinear", antialias=antialias)


class Network(nn.Module):
    """Takes over a transformers `Sam2VideoModel`, which is changed in place.

    `dtype` is the precision of the large matrix products. Sums, norms and the decoder stay in float32.
    """

    decoder_position: Tensor

    def __init__(self, model: Any, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        for part in (model.vision_encoder, model.memory_attention, model.memory_encoder):
            use_dense(part, dtype)
        use_dense(model.mask_decoder, torch.float32)
        self.model = model.requires_grad_(False).to(memory_format=torch.channels_last)
        self.size: int = model.image_size
        self.encoder, self.recall = Encoder(model), Recall(model)
        self.register_buffer("decoder_position", model.get_image_wide_positional_embeddings(), persistent=False)
        self.eval()

    @property
    def device(self) -> torch.device:
        return self.decoder_position.device

    @property
    def batch(self) -> int:
        """The pictures to encode at once. A CPU is quickest on one, whose work stays in its cache."""
        return 1 if self.device.type == "cpu" else _GPU_BATCH_PIXELS // self.size**2

    def new_bank(self, recent: int | None = None) -> Bank:
        """It keeps this many `recent` frames, or as many as were published."""
        return Bank(recent or self.model.num_maskmem - 1, self.recall.oldest_pointer)

    def encode(self, image: Image) -> Features:
        return self.encode_all([image])[0]

    def encode_all(self, images: Sequence[Image]) -> list[Features]:
        """Squeeze each picture into the network's square, at its full bit depth, and encode them as one batch."""
        maps = (as_map(torch.tensor(to_float(image), device=self.device)) for image in images)
        pixels = torch.cat([resize(picture, self.size, self.size, antialias=True) for picture in maps])
        mean, deviation = pixels.new_tensor([_MEAN, _DEVIATION])[..., None, None]
        return self.encoder(pixels.sub_(mean).div_(deviation))

    def squared(self, inside: Image) -> Tensor:
        """The share of each pixel of the network's square that a mask covers, (1, 1, size, size)."""
        cover = torch.from_numpy(inside).to(self.device)[None, None].float()
        return resize(cover, self.size, self.size, antialias=True)

    def without_memory(self, features: Features) -> Features:
        """The features for an object that nothing is known of."""
        return features._replace(coarse=features.coarse + self.model.no_memory_embedding.view(1, -1, 1, 1))

    def decode(self, features: Features, clicks: Sequence[Click] = (), hint: Tensor | None = None) -> Outline:
        """Outline one object. `hint` is an earlier outline's logits, for the clicks to correct."""
        return self.chosen(self.guess(features, [clicks], hint))

    def chosen(self, guesses: Guesses, favour: Image | None = None) -> Outline:
        """The best of the guesses at one prompt, once `favour` is added to their qualities."""
        masks, qualities, tokens, presence = guesses
        best = int((qualities if favour is None else qualities + qualities.new_tensor(favour)).argmax())
        confidence = float((presence.sigmoid() * qualities[0, best]).detach())
        if presence <= 0:
            return self.absent(confidence)
        return Outline(masks[None, :, best], self.model.object_pointer_proj(tokens[0, best]), confidence)

    def absent(self, confidence: float) -> Outline:
        return Outline(None, self.model.no_object_pointer[0], confidence)

    def guess(self, features: Features, prompts: Sequence[Sequence[Click]], hint: Tensor | None = None) -> Guesses:
        """All that the decoder makes of some prompts, which have as many clicks each."""
        rows = features.coarse.new_tensor([[clicks or [(0, 0, NO_CLICK)] for clicks in prompts]])
        sparse, dense = self.model.prompt_encoder(rows[..., :2], rows[..., 2].long(), None, hint)
        found = self.model.mask_decoder(
            image_embeddings=features.coarse,
            image_positional_embeddings=self.decoder_position,
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=len(prompts[0]) <= self.model.config.multimask_max_pt_num,
            high_resolution_features=[features.fine, features.middle],
        )
        return Guesses(*(part[0] for part in found))

    def point_at(self, features: Features, mask: Tensor) -> Tensor:
        """The pointer of the object under a mask of zeros and ones, (1, 1, size, size)."""
        return self.decode(features, hint=self.model.mask_downsample(mask)).pointer

    def memorise(self, features: Features, mask: Tensor | None) -> Tensor:
        """The memory tokens of a mask of probabilities, (1, 1, size, size), or of an absent object."""
        config = self.model.config
        shown = features.coarse.new_zeros(1, 1, self.size, self.size) if mask is None else mask
        fused, _ = self.model.memory_encoder(
            features.coarse, shown * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        )
        tokens = as_tokens(fused)
        if mask is None:
            tokens = tokens + self.model.occlusion_spatial_embedding_parameter
        # The published model stores its memories at this precision too.
        return tokens.to(torch.bfloat16).contiguous()
