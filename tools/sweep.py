#!/usr/bin/env python3
"""Measures speed and round-off at the top of every transform length, on device 0, for limits.py and plot.py.

With --shapes it tries that many shapes of each length, and names those that beat the usual one.
"""

from itertools import groupby
from pathlib import Path

from program import parse, parser_for, write_measurements

# A smaller gain does not repeat from run to run.
WORTHWHILE = 0.98


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("output", type=Path, help="the file for the measurements, one JSON object a line")
    parser.add_argument("--shapes", type=int, default=1)
    parser.add_argument("--least-words", type=int, default=0)
    args = parse(parser)

    lengths = [length for length in args.prpll.lengths() if length.words >= args.least_words]
    candidates = [shape for length in lengths for shape in args.prpll.lengths(length.name)[: args.shapes]]
    measurements = args.prpll.measure(f"{length.largest} {length.shape}" for length in candidates)
    write_measurements(args.output, measurements)

    for words, group in groupby(measurements, key=lambda measurement: measurement["words"]):
        usual, *others = group
        if any(other["res64"] != usual["res64"] for other in others):
            raise SystemExit(f"the shapes of {words} words disagree")
        best = min([usual, *others], key=lambda measurement: measurement["microseconds"])
        if best["microseconds"] < WORTHWHILE * usual["microseconds"]:
            print(*(f"{one['shape']} {one['microseconds']:.1f} us" for one in (best, usual)), sep=" beats ")


if __name__ == "__main__":
    main()
