"""How sure a measured share is."""

import math

Z_95 = 1.959963984540054


def wilson(passed: float, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval of `passed` out of `total`, which must not be 0."""
    centre = passed + Z_95**2 / 2
    reach = Z_95 * math.sqrt(passed * (total - passed) / total + Z_95**2 / 4)
    scale = total + Z_95**2
    return max((centre - reach) / scale, 0.0), min((centre + reach) / scale, 1.0)
