#!/usr/bin/env python3
"""Measures speed and round-off at the top of every size of transform, on device 0, for limits.py and plot.py.

With --shapes it tries that many shapes of each size, and names those that beat the usual one.
"""

import math
from itertools import groupby
from pathlib import Path

from program import parse, parser_for, write_measurements

# A smaller gain does not repeat from run to run.
WORTHWHILE = 0.98


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("output", type=Path, help="the file for the measurements, one JSON object a line")
    parser.add_argument("--shapes", type=int, default=1)
    parser.add_argument("--usual", action="store_true", help="only the sizes that some exponent gets by default")
    parser.add_argument("--least", type=float, default=0, help="leave out sizes that end below this exponent")
    parser.add_argument("--most", type=float, default=math.inf, help="leave out sizes that end above this exponent")
    args = parse(parser)

    sizes = args.prpll.usual_sizes() if args.usual else args.prpll.sizes()
    sizes = [size for size in sizes if args.least <= size.largest <= args.most]
    if args.shapes > 1:
        sizes = [shape for size in sizes for shape in args.prpll.sizes(size.name)[: args.shapes]]
    measurements = args.prpll.measure(f"{one.largest} {one.shape}" for one in sizes)
    write_measurements(args.output, measurements)

    for _, group in groupby(measurements, key=lambda measurement: measurement["exponent"]):
        usual, *others = group
        if any(other["res64"] != usual["res64"] for other in others):
            raise SystemExit(f"the shapes of the size of {usual['shape']} disagree")
        best = min([usual, *others], key=lambda measurement: measurement["microseconds"])
        if best["microseconds"] < WORTHWHILE * usual["microseconds"]:
            print(*(f"{one['shape']} {one['microseconds']:.1f} us" for one in (best, usual)), sep=" beats ")


if __name__ == "__main__":
    main()
