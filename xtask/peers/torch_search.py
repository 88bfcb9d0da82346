"""Fixed-radius normals and shape features in plain PyTorch, as a peer for machines without Warp."""

import itertools
import math

import torch
from torch import Tensor

# The candidate pairs that are held at once. Each takes about 100 bytes.
PAIRS = {"cuda": 1 << 26, "cpu": 1 << 20}
UPPER = ([0, 0, 0, 1, 1, 2], [0, 1, 2, 1, 2, 2])


def runs(keys: Tensor, dims: list[int]) -> tuple[Tensor, Tensor]:
    """The start and length of the nine runs of sorted points around each point's cell."""
    rows = [(x * dims[1] + y) * dims[2] for x in (-1, 0, 1) for y in (-1, 0, 1)]
    middles = keys[:, None] + torch.tensor(rows, device=keys.device)
    starts = torch.searchsorted(keys, middles - 1)
    return starts, torch.searchsorted(keys, middles + 2) - starts


def covariances(
    points: Tensor, own: Tensor, starts: Tensor, lengths: Tensor, radius: float
) -> Tensor:
    """The covariance of the `points` within `radius` of each of `own`, whose runs are given."""
    lengths = lengths.flatten()
    run = torch.repeat_interleave(lengths)
    shifts = starts.flatten() - (lengths.cumsum(0) - lengths)
    owner = run // 9
    offsets = points[shifts[run] + torch.arange(len(run), device=run.device)] - own[owner]
    near = (offsets.square().sum(1) <= radius**2).nonzero()[:, 0]
    d = offsets[near]
    terms = torch.cat([torch.ones_like(d[:, :1]), d, d[:, UPPER[0]] * d[:, UPPER[1]]], 1)
    sums = own.new_zeros(len(own), 10).index_add_(0, owner[near], terms)
    mean, second = (sums[:, 1:] / sums[:, :1]).split([3, 6], 1)
    upper = second - mean[:, UPPER[0]] * mean[:, UPPER[1]]
    return upper[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].view(-1, 3, 3)


def normals_and_shapes(matrices: Tensor) -> Tensor:
    """In closed form, so that each step is one operation on all the matrices."""
    identity = torch.eye(3, device=matrices.device)
    centred = matrices / matrices.diagonal(0, 1, 2).sum(1)[:, None, None] - identity / 3
    spread = (centred.square().sum((1, 2)) / 6).sqrt()
    determinant = (centred[:, 0] * centred[:, 1].cross(centred[:, 2], 1)).sum(1)
    angle = (determinant / (2 * spread**3)).clamp(-1, 1).acos() / 3
    l1, l3 = (1 / 3 + 2 * spread * (angle + turn).cos() for turn in (0, math.tau / 3))
    l2 = 1 - l1 - l3
    rows = centred - (l3 - 1 / 3)[:, None, None] * identity
    crosses = rows.cross(rows.roll(1, 1), 2)
    length, best = crosses.norm(dim=2).max(1)
    normal = crosses.take_along_dim(best[:, None, None], 1)[:, 0] / length[:, None]
    shape = [(l1 - l2) / l1, (l2 - l3) / l1, l3 / l1, 1 - normal[:, 2].abs()]
    return torch.cat([normal, torch.stack(shape, 1)], 1)


def features(points: Tensor, radius: float) -> Tensor:
    """Each point's normal, linearity, planarity, sphericity and verticality."""
    cells = ((points - points.amin(0)) / radius).long() + 1
    dims = (cells.amax(0) + 2).tolist()
    keys, order = ((cells[:, 0] * dims[1] + cells[:, 1]) * dims[2] + cells[:, 2]).sort()
    points = points[order]
    starts, lengths = runs(keys, dims)
    chunks = lengths.sum(1).cumsum(0) // PAIRS[points.device.type]
    ends = chunks.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()
    parts = [slice(*bounds) for bounds in itertools.pairwise([0, *ends])]
    matrices = [covariances(points, points[it], starts[it], lengths[it], radius) for it in parts]
    results = normals_and_shapes(torch.cat(matrices))
    return torch.empty_like(results).index_copy_(0, order, results)
