#!/usr/bin/env python3
"""Times real `prpll -prp E` runs with no other flags, and PRPLL beside them if its binary is given. Linux only.

The speed is by the clock from iteration 20,000 on, so it includes logging, proof residues and all else. It counts only
if the residues are right. PRPLL's speed is the one that it logs. Each exponent prints one JSON line.

With --ll it times `prpll -ll E` with and without the full check instead. The residues of those two have to agree.
"""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

from program import Measurement, Program, parse, parser_for

# The residues after 20,000 and 40,000 iterations, from PRPLL v8.0, and the fastest settings found for it on an H100.
TUNED = "-use INPLACE=1,LOADS=14000,STORES=2,TABMUL_CHAIN=1,ZEROHACK_H=0,WMUL=4,MULTI_Q=1,L1CUDA=3"
CASES = {
    13466917: ("efca5223ba34c322", "17827f31bf66e03c", f"-fft 256:6:256:202 {TUNED}"),
    82589933: ("ac012c10fc3b8b0a", "ac3bf4fa1980b1bc", f"-fft 512:9:512:202 {TUNED}"),
    136279841: ("6a5c8b8989125413", "b597cca6031938ff", f"-fft 512:15:512:202 {TUNED},L2_STRIPING=4"),
    147000011: ("2a0a87ea3a2f7258", "9af8d01d4aef2f47", f"-fft 512:16:512:202 {TUNED},L2_STRIPING=4"),
    332192831: (
        "3d976712ceb70401",
        "7d4ec09bf63847a4",
        "-fft 1K:9:1K:202 -use INPLACE=1,TABMUL_CHAIN=1,MULTI_Q=1,L2_STRIPING=4",
    ),
}
# The second residues of 125000003 and 195000023 are from prpll alone.
PEER_NTT = "-fft 1:512:8:512 -use INPLACE=1"
NTT_CASES = {
    82589933: (*CASES[82589933][:2], "-fft 1:512:4:512"),
    88000009: ("cc556c9c9a7b4005", "13c47ca95b9cb677", "-fft 2:512:8:512"),
    100000007: ("95031d3104a989b3", "da9813bee4f514bd", "-fft 2:512:8:512"),
    110000017: ("1459c9499fbb48ac", "346e51eea7d80a5c", "-fft 2:512:8:512"),
    125000003: ("98afd5bafa7e809e", "cd6064a2865a2ff0", "-fft 2:512:8:512"),
    136279841: (*CASES[136279841][:2], PEER_NTT),
    147000011: (*CASES[147000011][:2], f"{PEER_NTT},MULTI_Q=1,L1CUDA=3"),
    157000013: ("981714ee4bf120c7", "c03e0b522a9b33dd", f"{PEER_NTT},MULTI_Q=1,L1CUDA=3"),
    165000013: ("cb830f14cff38dea", "6e023c5fee0192cf", f"{PEER_NTT},MULTI_Q=1,L1CUDA=3"),
    195000023: ("2c774e5a268903ca", "8133394d4878c303", "-fft 4:512:8:512 -use INPLACE=1"),
}
INTERVAL = 20_000
PROGRESS = re.compile(r" (?:OK)? +(\d+) ([0-9a-f]{16}) +([\d.]+)")

Meter = Callable[[], float]
# The residue at each iteration. Those that are not known are taken from the first run, and hold for the others.
Residues = dict[int, str]


@dataclass(frozen=True)
class Mark:
    """The state of a run as it logs a line."""

    seconds: float
    cpu_seconds: float
    joules: float
    logged_microseconds: float


@contextmanager
def running(command: list[str], environment: dict[str, str] | None = None) -> Iterator["subprocess.Popen[str]"]:
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, cwd=folder, env=os.environ | (environment or {}), stdout=subprocess.PIPE, text=True
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def progress(process: "subprocess.Popen[str]", known: Residues) -> Iterator[tuple[int, float]]:
    """The iteration and the microseconds of each regular log line."""
    for line in process.stdout or ():
        if (found := PROGRESS.search(line)) and int(found[1]) % INTERVAL == 0:
            if known.setdefault(int(found[1]), found[2]) != found[2]:
                raise SystemExit(f"wrong residue: {line}")
            yield int(found[1]), float(found[3])
    raise SystemExit(f"{process.args!r} ended early")


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def energy_meter() -> Meter:
    """The joules that NVIDIA's first card has drawn, by its own count."""
    nvml, card, millijoules = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_uint64()

    def read() -> float:
        if nvml.nvmlDeviceGetTotalEnergyConsumption(card, ctypes.byref(millijoules)):
            raise SystemExit("the card does not tell its energy")
        return millijoules.value / 1000

    nvml.nvmlInit_v2()
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
    return read


def marks_of(process: "subprocess.Popen[str]", known: Residues, seconds: float, meter: Meter | None) -> list[Mark]:
    """One for each log line, until they span `seconds`."""
    marks = []
    for _, microseconds in progress(process, known):
        marks.append(Mark(time.monotonic(), cpu_seconds(process.pid), meter() if meter else 0, microseconds))
        if marks[-1].seconds - marks[0].seconds > seconds:
            break
    return marks


def energy(marks: list[Mark], name: str) -> Measurement:
    joules = marks[-1].joules - marks[0].joules
    return {name: round(1000 * joules / (len(marks) - 1) / INTERVAL, 2)} if joules else {}


def prp_residues(exponent: int) -> Residues:
    return dict(zip((INTERVAL, 2 * INTERVAL), (CASES | NTT_CASES)[exponent]))


def real_run(prpll: Program, flags: list[str], known: Residues, seconds: float, meter: Meter | None) -> Measurement:
    with running([*prpll.command, *flags]) as process:
        shape = next(line for line in process.stdout or () if " FFT: " in line).split(" FFT: ")[1].split()[1]
        marks, stopped = marks_of(process, known, seconds, meter), time.monotonic()
        process.send_signal(signal.SIGINT)
        peak_kilobytes = os.wait4(process.pid, 0)[2].ru_maxrss
    intervals = [later.seconds - earlier.seconds for earlier, later in pairwise(marks)]
    return {
        "shape": shape,
        "transform_megabytes": prpll.sizes(shape)[0].megabytes,
        "microseconds": round(mean(intervals) / INTERVAL * 1e6, 2),
        **energy(marks, "millijoules"),
        "iterations": len(intervals) * INTERVAL,
        # The interval in which a proof residue is kept stands out by what that costs.
        "longest_interval_extra_seconds": round(max(intervals) - median(intervals), 3),
        "cpu_share": round((marks[-1].cpu_seconds - marks[0].cpu_seconds) / sum(intervals), 4),
        "peak_megabytes": peak_kilobytes // 1024,
        "seconds_to_stop": round(time.monotonic() - stopped, 2),
    }


def ll_runs(prpll: Program, flags: list[str], seconds: float, meter: Meter | None) -> Measurement:
    known: Residues = {}
    full, jacobi = (real_run(prpll, [*flags, "-llCheck", check], known, seconds, meter) for check in ("full", "jacobi"))
    ratio = round(full["microseconds"] / jacobi["microseconds"], 3)
    return {"full": full, "jacobi": jacobi, "ratio": ratio, "first_residue": known[INTERVAL]}


def peer_run(peer: Path, exponent: int, seconds: float, settings: str, meter: Meter | None) -> Measurement:
    # Into a pipe, PRPLL would write its lines some sixty at a time.
    command = ["stdbuf", "-oL", str(peer.resolve()), "-prp", str(exponent), "-log", str(INTERVAL), *settings.split()]
    with running(command) as process:
        marks = marks_of(process, prp_residues(exponent), seconds, meter)
    microseconds = mean(mark.logged_microseconds for mark in marks[1:])
    return {"peer_microseconds": round(microseconds, 2), **energy(marks, "peer_millijoules")}


def seconds_to_start(prpll: Program, exponent: int) -> Measurement:
    times = {}
    with tempfile.TemporaryDirectory() as cache:
        for name in ("cold", "cached"):
            start = time.monotonic()
            with running(
                [*prpll.command, "-prp", str(exponent)], {"PRPLL_CACHE": cache, "CUDA_CACHE_DISABLE": "1"}
            ) as run:
                next(line for line in run.stdout or () if "on-load" in line)
                times[f"seconds_to_start_{name}"] = round(time.monotonic() - start, 2)
    return times


def with_busy_cores(prpll: Program, flags: list[str], known: Residues, seconds: float) -> Measurement:
    with ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.enter_context(running([sys.executable, "-c", "while True: pass"]))
        return {"microseconds_with_busy_cores": real_run(prpll, flags, known, seconds, None)["microseconds"]}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("exponents", type=int, nargs="*", help=f"any of {list(CASES)}; for ntt {list(NTT_CASES)}")
    parser.add_argument("--peer", type=Path, help="a binary of PRPLL v8.0")
    parser.add_argument("--seconds", type=float, default=15, help="how long to time each exponent")
    parser.add_argument("--energy", action="store_true", help="also measure the energy of an iteration, on NVIDIA")
    parser.add_argument("--host", action="store_true", help="also time the start, and a run with every core busy")
    parser.add_argument("--use", help="time these -use settings instead of the defaults")
    parser.add_argument("--ll", action="store_true", help="time what the full check costs LL, at any exponent")
    args = parse(parser)
    cases = NTT_CASES if args.engine == "ntt" else CASES
    if not args.ll and (unknown := set(args.exponents) - set(cases if args.peer else CASES | NTT_CASES)):
        parser.error(f"no residues, or no settings of the peer, are known for {unknown}")

    use, device = ["-use", args.use] if args.use else [], args.prpll.device()
    meter = energy_meter() if args.energy else None
    for exponent in args.exponents or cases:
        line = {"exponent": exponent, "device": device}
        if args.ll:
            print(json.dumps(line | ll_runs(args.prpll, ["-ll", str(exponent), *use], args.seconds, meter)), flush=True)
            continue
        flags, known = ["-prp", str(exponent), *use], prp_residues(exponent)
        line |= real_run(args.prpll, flags, known, args.seconds, meter)
        if args.host:
            line |= with_busy_cores(args.prpll, flags, known, args.seconds) | seconds_to_start(args.prpll, exponent)
        if args.peer:
            line |= peer_run(args.peer, exponent, args.seconds, cases[exponent][2], meter)
            line["ratio"] = round(line["peer_microseconds"] / line["microseconds"], 3)
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
