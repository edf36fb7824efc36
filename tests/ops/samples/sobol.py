import funcgraph as fg
from support.samples import Fixed, Sample

SAMPLES = [
    Sample("SobolSample", Fixed(3), Fixed(5), Fixed(0)),
    Sample("SobolSample", Fixed(40), Fixed(3), Fixed(1000), dtype=fg.float64),
    *(
        Sample("SobolSample", *map(Fixed, sizes), fails=True)
        for sizes in [(0, 1, 0), (21201, 1, 0), (1, 0, 0), (1, 1, -1), (1, 2, 2**31 - 3)]
    ),
]
