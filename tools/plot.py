#!/usr/bin/env python3
"""Plots the time of a square against the exponent, from the measurements of sweep.py and benchmark.py.

The second panel divides the time by N log2 N, for N words. It prints how far that varies from 30M to 1G.
"""

import argparse
import math
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from program import Measurement, read_measurements

LEAST_EXPONENT, MOST_EXPONENT = 30_000_000, 1_000_000_000


def usual_shapes(sweep: list[Measurement]) -> list[Measurement]:
    """The first measurement of each length, from the shortest."""
    first = {one["words"]: one for one in reversed(sweep)}
    return [first[words] for words in sorted(first)]


def in_range(lengths: list[Measurement]) -> list[Measurement]:
    """Lengths are measured at their tops, so the one that serves the range's end lies beyond it."""
    end = next((one["exponent"] for one in lengths if one["exponent"] >= MOST_EXPONENT), MOST_EXPONENT)
    return [one for one in lengths if LEAST_EXPONENT <= one["exponent"] <= end]


def picoseconds_per_n_log_n(measurement: Measurement) -> float:
    words = measurement["words"]
    return float(1e6 * measurement["microseconds"] / (words * math.log2(words)))


def series(measurements: list[Measurement], key: str) -> tuple[list[float], list[float]]:
    having = [one for one in measurements if key in one]
    return [one["exponent"] for one in having], [one[key] for one in having]


def plot_times(
    axes: Axes, lengths: list[Measurement], integers: list[Measurement], benchmark: list[Measurement]
) -> None:
    axes.loglog(*series(lengths, "microseconds"), drawstyle="steps-pre", label="prpll, squares alone")
    if integers:
        axes.loglog(*series(integers, "microseconds"), drawstyle="steps-pre", label="prpll -engine ntt, squares alone")
    for key, marker, label in (("microseconds", "o", "prpll, a PRP test"), ("peer_microseconds", "x", "PRPLL")):
        exponents, times = series(benchmark, key)
        if exponents:
            axes.loglog(exponents, times, marker, markersize=5, label=label)
    axes.set(title="Time of an iteration", ylabel="microseconds", xlim=(LEAST_EXPONENT / 5, 1.2 * MOST_EXPONENT))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend()


def plot_costs(axes: Axes, exponents: list[int], costs: list[float]) -> None:
    axes.semilogx(exponents, costs, ".-")
    axes.set(title="Time over N log₂ N, for N words", ylabel="picoseconds", ylim=(0, 1.15 * max(costs)))
    axes.set_xticks([LEAST_EXPONENT, 100_000_000, 300_000_000, MOST_EXPONENT])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path, help="the picture, such as speed.svg")
    parser.add_argument("sweep", type=Path, help="the output of sweep.py")
    parser.add_argument("--benchmark", type=Path, help="the output of benchmark.py")
    parser.add_argument("--integers", type=Path, help="the output of sweep.py --engine ntt")
    args = parser.parse_args()

    lengths = usual_shapes(read_measurements([args.sweep]))
    large = in_range(lengths)
    if not large:
        parser.error(f"{args.sweep} has no exponent from 30M to 1G")
    costs = list(map(picoseconds_per_n_log_n, large))

    figure = Figure(figsize=(10, 4), layout="constrained")
    integers, benchmark = (read_measurements([path] if path else []) for path in (args.integers, args.benchmark))
    plot_times(figure.add_subplot(1, 2, 1), lengths, usual_shapes(integers), benchmark)
    plot_costs(figure.add_subplot(1, 2, 2), [one["exponent"] for one in large], costs)
    for axes in figure.axes:
        axes.set_xlabel("exponent")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.tick_params(which="minor", bottom=False, left=False)
        axes.grid(alpha=0.3)
    # Text stays text, which keeps the file small, and the same measurements give the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "prpll"}):
        figure.savefig(args.output, metadata={"Date": None})

    least, most = min(costs), max(costs)
    print(f"time over N log2 N from 30M to 1G: {least:.3f} to {most:.3f} ps, a ratio of {most / least:.2f}")


if __name__ == "__main__":
    main()
