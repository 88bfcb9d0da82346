"""What each stage is measured on, and the work that no implementation of it can avoid."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    stage: str
    label: str
    unit: str
    #: The real input, under DATA, and the flags that go with it.
    real: str
    #: Copies of the real input for a pass of a fraction of a second, and the passes.
    repeat: int
    passes: int
    #: For each item of the real input: bytes in and out, and operations on one number.
    #: docs/performance.md derives them.
    least_bytes: float
    least_operations: float
    #: What `hitcube simulate` is given for an input like the real one, and the flags for that.
    simulated: str
    flags: str = ""


CASES = [
    Case(
        stage="triplets",
        label="`triplets`",
        unit="events",
        real="DATA/velo/bsphiphi",
        repeat=20,
        passes=9,
        least_bytes=2324 * 16 + 305 * 68 + 1961 * 4,
        least_operations=2324 * 25 + 5607 * 35 + 10998 * 12 + 1961 * 75,
        simulated="--events 100",
    ),
    Case(
        stage="straws",
        label="`straws`",
        unit="hits",
        real="DATA/straws/HitCoordinates.csv --tubes DATA/straws/stt.csv --event-gap 50",
        repeat=100,
        passes=9,
        least_bytes=8 + 5,
        least_operations=142 * 15 + 1.8 * 60,
        simulated="--events 150",
    ),
    Case(
        stage="doublets",
        label="`doublets`",
        unit="events",
        real="DATA/doublets/events/pu200 --geometry DATA/doublets/geometry",
        repeat=1,
        passes=31,
        least_bytes=202_184 * 16 + 35_864 * 28,
        least_operations=202_184 * 37 + 1_700_000 * 22 + 35_864 * 130,
        simulated="--events 1 --collisions 400",
    ),
    Case(
        stage="fit",
        label="`fit`",
        unit="roads",
        real="DATA/fit/its_material",
        repeat=100,
        passes=5,
        least_bytes=7 * 32 + 67 * 4,
        least_operations=18 * (245 + 100) + 19 * 125,
        simulated="--tracks 3000",
    ),
    *(
        Case(
            stage="tensor",
            label=f"`tensor`, {neighbours} neighbours",
            unit="points",
            real="DATA/cloud/ign_fields.laz",
            repeat=1,
            passes=passes,
            least_bytes=24 + 32,
            least_operations=23 * neighbours + 600,
            simulated="--points 700000",
            flags=f"--radius {radius}",
        )
        for radius, neighbours, passes in [(1.125, 33, 9), (2.875, 211, 5)]
    ),
]

#: For each stage, what `hitcube simulate` is given for the least input, and for a large one.
SMALL_AND_LARGE = {
    "triplets": ("--events 1", "--events 10000"),
    "straws": ("--events 10", "--events 220000"),
    "doublets": ("--events 1 --collisions 1", "--events 50 --collisions 400"),
    "fit": ("--tracks 10", "--tracks 1000000"),
    "tensor": ("--points 1000", "--points 10000000"),
}
