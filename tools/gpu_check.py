#!/usr/bin/env python3
"""The checks that are too long for a CPU, or that only a GPU can fail: run it on device 0 after a change of kernels.

It prints a line for each check. Compiling takes most of the time: allow several minutes on 16 cores for --residues.
"""

import csv
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from program import Program, parse, parser_for

MERSENNE_EXPONENTS = (
    "2 3 5 7 13 17 19 31 61 89 107 127 521 607 1279 2203 2281 3217 4253 4423 9689 9941 11213 19937 21701 23209 44497 "
    "86243 110503 132049 216091"
)
# Mlucas's residue after 1,000 iterations.
KNOB_EXPONENT, KNOB_RESIDUE = 134113933, "3d1cf94dca031ea6"
# Parts of the warnings with which prpll turns to something else.
FALLBACKS = ("safer", "going on with OpenCL", "pairs primes")

# A name, and a function that says whether all is well.
Check = tuple[str, Callable[[], bool]]


def table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def output_without_fallback(prpll: Program, *arguments: object, files: dict[str, str] | None = None) -> str:
    """A fallback to other kernels, another launcher or another method would hide a fault, so it counts as one."""
    answer, log = prpll.output_and_log("-d", 0, *arguments, files=files)
    if fallbacks := [line for line in log.splitlines() if any(words in line for words in FALLBACKS)]:
        raise RuntimeError(fallbacks[0])
    return answer


def residue_is(prpll: Program, res64: str, *arguments: object) -> bool:
    return output_without_fallback(prpll, *arguments).split()[-1] == res64


def results_of(prpll: Program, lines: list[str], *flags: str) -> list[dict[str, object]]:
    text = output_without_fallback(prpll, "-maxAlloc", "4G", *flags, files={"worktodo.txt": "\n".join(lines)})
    return [json.loads(line) for line in text.splitlines()]


def residues(prpll: Program, path: Path, most_iterations: int) -> Iterator[Check]:
    # Rows of one exponent share their kernels, so they are kept apart, for the first to have compiled them.
    for row in sorted(table(path), key=lambda row: (row["kind"] != "PRP", row["iterations"])):
        kind, exponent, iterations = row["kind"].lower(), int(row["exponent"]), int(row["iterations"])
        if iterations <= most_iterations and exponent <= 10**9:
            arguments = (f"-{kind}", exponent, "-residue", iterations)
            yield f"{kind} {exponent} {iterations}", partial(residue_is, prpll, row["res64"], *arguments)


def primes(prpll: Program) -> Iterator[Check]:
    def all_prime(lines: list[str]) -> bool:
        results = results_of(prpll, lines)
        clean = all(one.get("errors") == {"gerbicz": 0} or one.get("error-code") == "00000000" for one in results)
        return clean and [one["status"] for one in results] == ["P"] * len(lines)

    yield "LL of M3021377", partial(all_prime, ["Test=3021377"])
    yield "PRP of M859433", partial(all_prime, ["PRP=859433"])
    for exponent in MERSENNE_EXPONENTS.split():
        yield f"PRP and LL of M{exponent}", partial(all_prime, [f"PRP={exponent}", f"Test={exponent}"])


def factors(prpll: Program, path: Path) -> Iterator[Check]:
    def finds(row: dict[str, str], method: str) -> bool:
        line = f"Pminus1=1,2,{row['exponent']},-1,{row['b1']},{row['b2']}"
        (result,) = results_of(prpll, [line], "-stage2", method)
        return result.get("factors") == [row["factor"]]

    for method in ["pairing", "polynomial"]:
        for row in table(path):
            if int(row["exponent"]) > 10**6:
                yield f"P-1 of M{row['exponent']} with -stage2 {method}", partial(finds, row, method)


def knobs(prpll: Program) -> Iterator[Check]:
    """Run k gives every knob its value number k, so that a few runs try them all."""
    rows = [line.split() for line in prpll.output("-use", "help").splitlines()[1:]]
    values = {
        row[0]: list(filter(str.isdigit, row[1 : row.index("-")])) for row in rows if not row[0].startswith("MAX_")
    }
    # These turn off much of the rest.
    alone = {"NO_ASM": "1", "CUDA": "0", "FUSED": "0", "GEFORCE": "1"}
    mixed = {name: options for name, options in values.items() if name not in alone}
    count = max(map(len, mixed.values()))
    settings = [",".join(f"{name}={each[k % len(each)]}" for name, each in mixed.items()) for k in range(count)]
    for setting in [*settings, *(f"{name}={value}" for name, value in alone.items()), "MAX_GROUP=256,MAX_LOCAL=16"]:
        yield (
            setting,
            partial(residue_is, prpll, KNOB_RESIDUE, "-prp", KNOB_EXPONENT, "-residue", 1000, "-use", setting),
        )


def passes(check: Check) -> bool:
    try:
        verdict = "" if check[1]() else "wrong"
    except RuntimeError as error:
        verdict = str(error)
    print(f"FAILED {check[0]}: {verdict}" if verdict else f"ok {check[0]}", flush=True)
    return not verdict


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--primes", action="store_true", help="known Mersenne primes, from worktodo to results")
    parser.add_argument("--knobs", action="store_true", help="every value of every -use setting, at exponent 134113933")
    parser.add_argument("--residues", type=Path, help="a table with the columns kind, exponent, iterations and res64")
    parser.add_argument("--iterations", type=int, default=1000, help="leave out the residues that take more than this")
    parser.add_argument("--factors", type=Path, help="a table with the columns exponent, b1, b2 and factor")
    args = parse(parser)
    checks = [
        *(factors(args.prpll, args.factors) if args.factors else ()),
        *(primes(args.prpll) if args.primes else ()),
        *(knobs(args.prpll) if args.knobs else ()),
        *(residues(args.prpll, args.residues, args.iterations) if args.residues else ()),
    ]
    if not checks:
        parser.error("name at least one kind of check")
    # With one core to itself, a run starts no processes to compile.
    cores = sorted(os.sched_getaffinity(0))[:16]
    with ThreadPoolExecutor(len(cores), initializer=lambda: os.sched_setaffinity(0, {cores.pop()})) as pool:
        passed = sum(pool.map(passes, checks))
    print(f"{passed} passed, {len(checks) - passed} failed")
    raise SystemExit(passed < len(checks))


if __name__ == "__main__":
    main()
