"""Track finding and point-cloud features, with the same answer on CUDA, Vulkan, Metal and the CPU.

Each stage is a function. It takes a table or a file, and the keys of the command's config as
keywords:

    tracks = hitcube.triplets(hits, method="azimuth")
    features = hitcube.tensor(points, radius=1.0, fields=["normal", "planarity"])

Bad input or settings raise `ValueError`, and a device that is absent or fails raises
`DeviceError`. Other Python threads go on while a stage runs.
"""

from hitcube._cloud import Features, read_points, tensor
from hitcube._engine import Device, DeviceWarning, Engine, devices
from hitcube._hitcube import VERSION as _VERSION
from hitcube._hitcube import DeviceError
from hitcube._tracking import doublets, fit, straws, triplets

__version__: str = _VERSION

__all__ = [
    "Device",
    "DeviceError",
    "DeviceWarning",
    "Engine",
    "Features",
    "devices",
    "doublets",
    "fit",
    "read_points",
    "straws",
    "tensor",
    "triplets",
]
