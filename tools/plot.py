#!/usr/bin/env python3
"""Plots the time of a square against the exponent, from the measurements of sweep.py and benchmark.py.

For doubles, a second panel divides the time by N log2 N, for N words, and it prints how far that varies from 30M to 1G.
For integers it shows the steps from 70M to 350M, which needs a sweep with --usual.
"""

import argparse
import math
from itertools import pairwise
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from program import Measurement, read_measurements

LEAST_EXPONENT, MOST_EXPONENT = 30_000_000, 1_000_000_000
INTEGER_RANGE = (70_000_000, 350_000_000)


def usual_shapes(sweep: list[Measurement]) -> list[Measurement]:
    """The first measurement of each size, in the order of their largest exponents."""
    first = {one["exponent"]: one for one in reversed(sweep)}
    return [first[exponent] for exponent in sorted(first)]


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


def plot_times(axes: Axes, sizes: list[Measurement], benchmark: list[Measurement]) -> None:
    axes.plot(*series(sizes, "microseconds"), drawstyle="steps-pre", label="prpll, squares alone")
    for key, marker, label in (("microseconds", "o", "prpll, a PRP test"), ("peer_microseconds", "x", "PRPLL")):
        exponents, times = series(benchmark, key)
        if exponents:
            axes.plot(exponents, times, marker, markersize=5, label=label)
    axes.set(title="Time of an iteration", ylabel="microseconds")
    axes.legend(loc="upper left")


def plot_costs(axes: Axes, exponents: list[int], costs: list[float]) -> None:
    axes.semilogx(exponents, costs, ".-")
    axes.set(title="Time over N log₂ N, for N words", ylabel="picoseconds", ylim=(0, 1.15 * max(costs)))
    axes.set_xticks([LEAST_EXPONENT, 100_000_000, 300_000_000, MOST_EXPONENT])


def plot_doubles(figure: Figure, lengths: list[Measurement], benchmark: list[Measurement]) -> None:
    large = in_range(lengths)
    if not large:
        raise SystemExit("the sweep has no exponent from 30M to 1G")
    times, costs = figure.add_subplot(1, 2, 1), list(map(picoseconds_per_n_log_n, large))
    plot_times(times, lengths, benchmark)
    times.set(xscale="log", yscale="log", xlim=(LEAST_EXPONENT / 5, 1.2 * MOST_EXPONENT))
    times.yaxis.set_major_formatter("{x:g}")
    plot_costs(figure.add_subplot(1, 2, 2), [one["exponent"] for one in large], costs)
    least, most = min(costs), max(costs)
    print(f"time over N log2 N from 30M to 1G: {least:.3f} to {most:.3f} ps, a ratio of {most / least:.2f}")


def plot_integers(figure: Figure, sizes: list[Measurement], benchmark: list[Measurement]) -> None:
    """Each step is labelled with its lanes and its words."""
    axes, (least, most) = figure.add_subplot(), INTEGER_RANGE
    plot_times(axes, sizes, benchmark)
    shown = [(below, one) for below, one in pairwise(sizes) if one["exponent"] > least and below["exponent"] < most]
    for below, one in shown:
        middle = (max(below["exponent"], least) + min(one["exponent"], most)) / 2
        label, place = f"{one['lanes']}×{one['words'] / 2**20:g}M", (middle, one["microseconds"])
        axes.annotate(label, place, (0, -6), textcoords="offset points", ha="center", va="top", rotation=90, size=8)
    axes.set(xlim=INTEGER_RANGE, ylim=(0, 1.1 * max(one["microseconds"] for _, one in shown)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path, help="the picture, such as speed.svg")
    parser.add_argument("sweep", type=Path, help="the output of sweep.py")
    parser.add_argument("--benchmark", type=Path, help="the output of benchmark.py for the same engine")
    args = parser.parse_args()

    sizes = usual_shapes(read_measurements([args.sweep]))
    figure = Figure(figsize=(10, 4), layout="constrained")
    plot = plot_integers if any(one["shape"].startswith("ntt") for one in sizes) else plot_doubles
    plot(figure, sizes, read_measurements([args.benchmark] if args.benchmark else []))
    for axes in figure.axes:
        axes.set_xlabel("exponent")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.tick_params(which="minor", bottom=False, left=False)
        axes.grid(alpha=0.3)
    # Text stays text, which keeps the file small, and the same measurements give the same bytes.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "prpll"}):
        figure.savefig(args.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
