import numpy as np

from support.samples import NOT_FINITE, Fixed, Sample, floats

POSITIVE = floats(4, low=0.3, high=4, dtype=np.float64)
POLES = np.float32([0, -1, -1.5, np.inf])
EDGES = np.float32([-1, 0, 1, 40, np.nan])
OUTSIDE = np.float64([-np.inf, -2.5, -0.0, 0, 1, 95, 800, np.inf, np.nan])
BY_SCIPY = [
    *("Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence"),
    *(f"Bessel{kind}" for kind in ("J0", "J1", "Y0", "Y1", "K0", "K1", "K0e", "K1e")),
]

SAMPLES = [
    Sample("Erf", floats(4)),
    Sample("Erf", floats(4, dtype=np.float16)),
    Sample("Erfc", floats(4)),
    Sample("Erfinv", np.float64([-0.9, 0, 0.3])),
    Sample("Erfinv", np.float32([-1, 1, 2]), gradients=1, not_derivative=NOT_FINITE),
    Sample("Ndtri", np.float64([0.1, 0.5, 0.8])),
    *(Sample(op, POSITIVE) for op in ("Lgamma", "Digamma")),
    *(Sample(op, POLES, gradients=0) for op in ("Lgamma", "Digamma")),
    Sample("Polygamma", Fixed(np.float64([[0], [1], [2]])), POSITIVE),
    Sample("Zeta", Fixed(np.float64([[1.5], [3]])), POSITIVE),
    Sample("Zeta", np.float32([[0.5], [1], [2], [3]]), np.float32([-1, 2]), gradients=0),
    *(Sample(f"BesselI{kind}", floats(5, dtype=np.float64)) for kind in ("0", "1", "0e", "1e")),
    *(Sample(f"BesselI{kind}", np.float32([0, -9]), gradients=1) for kind in ("1", "1e")),
    *(Sample(op, POSITIVE) for op in BY_SCIPY),
    *(Sample(op, OUTSIDE, gradients=0) for op in BY_SCIPY),
    *(Sample(op, np.float32([0.5, 1]), gradients=1) for op in ("Spence", "Expint")),
    Sample("BesselJ1", np.float32([0, -2]), gradients=1),
    Sample("BesselK0", np.float16([-1, 2]), gradients=0),
    Sample("BesselI0e", np.float16([0, 300])),
    *(Sample(op, POSITIVE[:, None], POSITIVE, gradients=1) for op in ("Igamma", "Igammac")),
    *(Sample(op, Fixed(np.float64(2.5)), POSITIVE, gradients=1) for op in ("Igamma", "Igammac")),
    *(Sample(op, EDGES[:, None], EDGES, gradients=0) for op in ("Igamma", "Igammac")),
    *(
        Sample(op, POSITIVE[:, None], POSITIVE, gradients=0)
        for op in ("IgammaGradA", "RandomGammaGrad")
    ),
    Sample("Betainc", Fixed(POSITIVE), Fixed(np.float64(1.5)), POSITIVE / 4),
    Sample("Betainc", EDGES, np.float32(2), np.float32(0.5), gradients=0),
    Sample("Betainc", *np.meshgrid(*[np.float64([0, 0.5, 1, np.inf])] * 3), gradients=0),
    Sample("Betainc", np.float32(2), np.float32(3), EDGES, gradients=0),
    Sample("Betainc", POSITIVE, POSITIVE[:1], POSITIVE, fails=True),
]
