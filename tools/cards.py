#!/usr/bin/env python3
"""Compiles the squaring kernels for cards that are not at hand, and prints what they need as a Markdown table.

prpll plans for each card (`prpll -card NAME`). clang compiles for a Radeon, and clang with ptxas for a GeForce.
Nothing is run. docs/internals/cards.md says what to install.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from program import parse, parser_for

USUAL_CARDS = ["rtx2080ti", "rtx4090", "radeon7", "rx7900xtx"]
COLUMNS = ["Card", "Shape", "Kernel", "Threads", "Local KB", "Registers", "Spilled bytes", "Groups"]
# clang 19 has no later target, and ptxas compiles its PTX for the later cards too.
NEWEST_PTX_TARGET = 90

Json = dict[str, Any]


@dataclass(frozen=True)
class Usage:
    """Local memory is for a group, and the rest for a thread."""

    local_bytes: int
    registers: int
    spilled_bytes: int


def run(*command: object, text: str) -> str:
    """Gives the program `text` as its input, and returns all that it prints."""
    try:
        done = subprocess.run([str(word) for word in command], input=text, text=True, capture_output=True, check=True)
    except FileNotFoundError:
        sys.exit(f"{command[0]} is missing; docs/internals/cards.md says how to install it")
    except subprocess.CalledProcessError as error:
        sys.exit(f"{command[0]} failed:\n{error.stderr}")
    return done.stdout + done.stderr


def assembly(args: argparse.Namespace, source: str, *target: object) -> str:
    return run(args.clang, "-xcl", "-cl-std=CL1.2", "-w", "-O3", "-S", *target, "-o-", "-", text=source)


def figure(pattern: str, report: str) -> int:
    found = re.search(pattern, report)
    if not found:
        sys.exit(f"the compiler's report has no {pattern!r}:\n{report[-2000:]}")
    return int(found[1])


def on_geforce(args: argparse.Namespace, target: str, kernel: Json) -> Usage:
    capability = min(int(target.removeprefix("sm_")), NEWEST_PTX_TARGET)
    front_end = ["-target-feature", "+ptx85", "-mlink-builtin-bitcode", args.libclc]
    options = [word for option in front_end for word in ("-Xclang", option)]
    ptx = assembly(args, kernel["source"], "--target=nvptx64-nvidia-nvcl", f"-march=sm_{capability}", *options)
    # ptxas refuses arrays of more than 48 KB, which prpll asks for at the launch. So they are counted and shrunk here.
    array = re.compile(r"(\.shared .*\.b8 \S+)\[(\d+)\];")
    local_bytes = sum(int(size) for _, size in array.findall(ptx))
    cap = [f"-maxrregcount={kernel['registers']}"] if kernel["registers"] else []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernel.ptx")
        file.write_text(array.sub(r"\1[16];", ptx))
        report = run(args.ptxas, "-v", f"-arch={target}", *cap, file, "-o", file.with_suffix(".cubin"), text="")
    return Usage(local_bytes, figure(r"Used (\d+) registers", report), figure(r"(\d+) bytes stack frame", report))


def on_radeon(args: argparse.Namespace, target: str, kernel: Json) -> Usage:
    libraries = f"--rocm-device-lib-path={args.rocm_libraries}"
    report = assembly(args, kernel["source"], "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", libraries)
    fields = ["group_segment_fixed_size", "vgpr_count", "private_segment_fixed_size"]
    return Usage(*(figure(rf"\.{field}:\s+(\d+)", report) for field in fields))


def groups(unit: Json, threads: int, usage: Usage) -> int:
    """The groups that a compute unit holds at once, counted as `Unit::groups` in src/gpu/plan/unit.rs does."""
    registers = -(-usage.registers // unit["register_step"]) * unit["register_step"]
    waves_in_a_part = unit["registers"] // unit["parts"] // (registers * unit["wave"])
    waves = min(waves_in_a_part * unit["parts"], unit["threads"] // unit["wave"])
    by_local_memory = unit["local_bytes"] // max(usage.local_bytes + unit["reserved_local_bytes"], 1)
    return int(min(waves // -(-threads // unit["wave"]), by_local_memory, unit["max_groups"]))


def rows(args: argparse.Namespace, name: str, exponent: int) -> Iterator[list[object]]:
    card = json.loads(args.prpll.output("-card", name, "-prp", exponent, *(["-use", args.use] if args.use else [])))
    target = card["target"] or sys.exit(f"{name} is neither NVIDIA's nor AMD's, and only those can be compiled for")
    compile_for = on_radeon if target.startswith("gfx") else on_geforce
    for plan in card["plans"]:
        for kernel in plan["stage2_kernels" if args.stage2 else "kernels"]:
            usage, threads = compile_for(args, target, kernel), kernel["threads"]
            needs = [f"{usage.local_bytes / 1024:.0f}", usage.registers, usage.spilled_bytes]
            yield [name, f"`{plan['shape']}`", kernel["name"], threads, *needs, groups(card["unit"], threads, usage)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("cards", nargs="*", default=USUAL_CARDS, help=f"by default {' '.join(USUAL_CARDS)}")
    parser.add_argument("--exponents", type=int, nargs="+", default=[147_000_011])
    parser.add_argument("--use", help="kernel settings, as for prpll")
    parser.add_argument("--stage2", action="store_true", help="the kernels of a polynomial stage 2 instead")
    parser.add_argument("--clang", default="clang-19")
    parser.add_argument("--ptxas", default="ptxas")
    parser.add_argument("--libclc", default="/usr/lib/clc/nvptx64--nvidiacl.bc", help="OpenCL's functions for NVIDIA")
    parser.add_argument("--rocm-libraries", default="/opt/rocm/amdgcn/bitcode", help="OpenCL's functions for AMD")
    args = parse(parser)

    print("|", " | ".join(COLUMNS), "|")
    print("|" + "---|" * len(COLUMNS))
    for name, exponent in product(args.cards, args.exponents):
        for row in rows(args, name, exponent):
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
