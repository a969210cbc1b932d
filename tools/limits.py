#!/usr/bin/env python3
"""Fits the most bits to a word from the round-off that sweep.py measured, and judges the program's limits by it.

The largest error of one step follows a Gumbel distribution, and grows fourfold with each bit to a word. The limit is
where a whole test has one chance in a thousand of a step with an error above the level at which prpll rolls back.
It exits with 1 if a limit of the program that made the measurements is above that.
"""

import argparse
import math
import re
import statistics
from pathlib import Path

from program import Measurement, read_measurements

CAPACITY = (Path(__file__).parent.parent / "src/fft/capacity.rs").read_text(encoding="utf-8")
TOO_HIGH = float(re.findall(r"TRUSTED_ERROR: f64 = ([\d.]+);", CAPACITY)[0])
CHANCE_IN_A_TEST = 1e-3
EULER_GAMMA = 0.5772


def safe_bits(measurement: Measurement, relative_deviation: float) -> float:
    mean, exponent = measurement["roundoff_mean"], measurement["exponent"]
    scale = mean * relative_deviation * math.sqrt(6) / math.pi
    rare_error = mean + scale * (math.log(exponent / CHANCE_IN_A_TEST) - EULER_GAMMA)
    return float(exponent / measurement["words"] + math.log(TOO_HIGH / rare_error, 4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measurements", type=Path, nargs="+")
    measurements = read_measurements(parser.parse_args().measurements)
    sizes = [math.log2(one["words"]) for one in measurements]

    # A hundred steps give a good mean but a poor deviation. Their ratio depends only on the length, so it is pooled.
    ratios = [one["roundoff_mean"] / one["roundoff_deviation"] for one in measurements]
    pooled = statistics.linear_regression(sizes, ratios)
    bits = [safe_bits(one, 1 / (pooled.slope * size + pooled.intercept)) for one, size in zip(measurements, sizes)]

    slope = statistics.linear_regression(sizes, bits).slope
    intercept = min(safe - slope * size for safe, size in zip(bits, sizes))
    print(f"below all {len(bits)} measurements: bits = {intercept:.3f} {slope:+.4f} * log2(words)")

    spare = [safe - one["largest_exponent"] / one["words"] for safe, one in zip(bits, measurements)]
    tightest = measurements[spare.index(min(spare))]["shape"]
    print(f"the program's limits leave {min(spare):.3f} ({tightest}) to {max(spare):.3f} bits to spare")
    raise SystemExit(min(spare) < 0)


if __name__ == "__main__":
    main()
