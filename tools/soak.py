#!/usr/bin/env python3
"""Runs many small tasks through prpll while killing it, filling its disk, damaging its saves and failing its server.

It succeeds if every result is right, was written once and was accepted once, and memory stayed flat. Linux only.
"""

import argparse
import hashlib
import json
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

Result = dict[str, Any]

WORKERS = 3
B1, B2 = 60, 900
CERT_SQUARINGS = 500
# Kills fall in this share of the tasks. One process does the rest, and its memory is watched.
KILLED_SHARE = 0.6
MAX_GROWTH_KIB = 2048
STALL_SECONDS = 300


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {complaint}")


def whole_lines(path: Path) -> list[str]:
    """Leaves out a line that is still being written."""
    return path.read_text().split("\n")[:-1]


def is_prime(n: int) -> bool:
    return n > 1 and all(n % divisor for divisor in range(2, math.isqrt(n) + 1))


@dataclass
class Task:
    """A work line, and what Python's own integers say must come of it."""

    kind: str
    exponent: int

    @property
    def modulus(self) -> int:
        return (1 << self.exponent) - 1

    def small_factors(self) -> list[int]:
        """The least factor of the number, if it is small."""
        candidates = (2 * k * self.exponent + 1 for k in range(1, 1000))
        return list(islice((factor for factor in candidates if pow(2, self.exponent, factor) == 1), 1))

    def line(self) -> str:
        number = f"1,2,{self.exponent},-1"
        return {
            "PRP": f"PRP={number}",
            "cofactor": f"PRP={number}" + "".join(f',"{factor}"' for factor in self.small_factors()),
            "LL": f"DoubleCheck=N/A,{self.exponent},30,1",
            "Cert": f"Cert=N/A,{number},{CERT_SQUARINGS}",
            "P-1": f"Pminus1=N/A,{number},{B1},{B2}",
            "P-1 and PRP": f"B1={B1},B2={B2};PRP={number},10,1",
        }[self.kind] + "\n"

    def packed(self, value: int) -> bytes:
        return value.to_bytes((self.exponent + 7) // 8, "little")

    def iterate(self, x: int, times: int, minus: int = 0) -> int:
        modulus = self.modulus
        for _ in range(times):
            x = x * x + modulus - minus
            x = ((x & modulus) + (x >> self.exponent)) % modulus
        return x

    def has_smooth_factor(self) -> bool:
        x = pow(3, 2 * self.exponent * math.lcm(*range(1, B1 + 1)), self.modulus)
        primes = [1, *filter(is_prime, range(B1 + 1, B2 + 1))]
        return any(math.gcd(pow(x, prime, self.modulus) - 1, self.modulus) not in (1, self.modulus) for prime in primes)

    def is_right(self, result: Result) -> bool:
        modulus = self.modulus
        match result["worktype"]:
            case "PRP-3":
                residue = self.iterate(3, self.exponent) * pow(9, -1, modulus) % modulus
                known = math.prod(self.small_factors()) if self.kind == "cofactor" else 1
                prime = (residue - pow(3, known - 1, modulus)) * known % modulus == 0
            case "LL":
                residue = self.iterate(4, self.exponent - 2, minus=2)
                prime = residue == 0
            case "Cert":
                digest = hashlib.sha3_256(self.packed(self.iterate(3, CERT_SQUARINGS))).digest()
                return bool(result["sha3-hash"] == digest[::-1].hex())
            case _ if result["status"] == "F":
                return all(1 < int(factor) < modulus and modulus % int(factor) == 0 for factor in result["factors"])
            case _:
                return (result["b1"], result["b2"]) == (B1, B2) and not self.has_smooth_factor()
        return (result["status"], result["res64"]) == ("P" if prime else "C", f"{residue % 2**64:016x}")

    def check(self, results: list[Result]) -> None:
        factored = any(result.get("status") == "F" for result in results)
        special = {"PRP": ["PRP-3"], "cofactor": ["PRP-3"], "P-1 and PRP": ["P-1"] if factored else ["P-1", "PRP-3"]}
        found = sorted(result["worktype"] for result in results)
        require(found == special.get(self.kind, [self.kind]), f"{self} has the results {found}")
        require(all(map(self.is_right, results)), f"{self} has a wrong result among {results}")


class Soak:
    def __init__(self, arguments: argparse.Namespace, root: Path) -> None:
        self.arguments, self.root = arguments, root
        self.work, self.pool = root / "work", root / "pool"
        self.random = random.Random(arguments.seed)
        self.harm: Counter[str] = Counter()
        kinds = ["PRP", "PRP", "cofactor", "LL", "LL", "Cert", "P-1", "P-1 and PRP"]
        exponents = islice(filter(is_prime, count(1000)), arguments.tasks)
        self.tasks = [Task(self.random.choice(kinds), exponent) for exponent in exponents]
        self.random.shuffle(self.tasks)
        for folder in self.work, self.pool:
            folder.mkdir()
        (self.pool / "worktodo.txt").write_text("".join(task.line() for task in self.tasks))
        for task in self.tasks:
            if task.kind == "Cert":
                (self.work / f"M{task.exponent}.cert").write_bytes(task.packed(3))

    @contextmanager
    def running(self, command: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        with subprocess.Popen(command, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def result_lines(self) -> list[str]:
        return [line for path in self.work.glob("results-*.txt") for line in whole_lines(path)]

    def calls(self) -> list[Result]:
        log = self.root / "calls.jsonl"
        return [json.loads(line) for line in whole_lines(log)] if log.exists() else []

    def accepted_lines(self) -> list[str]:
        return [call["fields"]["m"] for call in self.calls() if (call["call"], call["code"]) == ("ar", 0)]

    def is_all_delivered(self) -> bool:
        has_work = any(path.read_text().strip() for path in self.root.glob("*/worktodo*.txt"))
        lines = self.result_lines()
        results = [json.loads(line) for line in lines]
        if has_work or len({result["exponent"] for result in results}) < len(self.tasks):
            return False
        # A proof this small is one chunk.
        uploaded = {call["fields"]["FileMD5"] for call in self.calls() if (call["call"], call["code"]) == ("chunk", 0)}
        proofs = {result["proof"]["md5"] for result in results if "proof" in result}
        return proofs <= uploaded and set(lines) <= set(self.accepted_lines())

    def wait_until(self, prpll: "subprocess.Popen[bytes]", condition: Callable[[], bool], pause: float) -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while not condition():
            require(prpll.poll() is None, f"prpll ended by itself with the code {prpll.returncode}")
            require(time.monotonic() < deadline, "prpll has stalled")
            time.sleep(pause)

    def wait_for_results(self, prpll: "subprocess.Popen[bytes]", share: float) -> None:
        self.wait_until(prpll, lambda: len(self.result_lines()) >= share * len(self.tasks), 0.005)

    def fill_disk(self, prpll: "subprocess.Popen[bytes]") -> None:
        """A limit on file size makes writes fail or stop short as a full disk does, and needs no privileges."""
        usual = resource.prlimit(prpll.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(prpll.pid, resource.RLIMIT_FSIZE, (self.random.choice([0, 200, 1000, 5000]), usual[1]))
        time.sleep(self.random.uniform(0.02, 0.2))
        resource.prlimit(prpll.pid, resource.RLIMIT_FSIZE, usual)
        self.harm["full disks"] += 1

    def damage_a_file(self) -> None:
        queued = "".join(path.read_text() for path in self.work.glob("worktodo*.txt"))
        folders = [path for path in self.work.iterdir() if f",{path.name.split('-')[-1]}," in queued]
        files = sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())
        files = [path for path in files if path.suffix not in (".bad", ".new") and path.stat().st_size]
        if files:
            victim = self.random.choice(files)
            data = bytearray(victim.read_bytes())
            place = self.random.randrange(len(data))
            data[place] ^= 1 << self.random.randrange(8)
            victim.write_bytes(data if self.random.random() < 0.5 else data[:place])
            self.harm["damaged saves and residues"] += 1

    def torment(self, command: list[str]) -> None:
        kills = self.arguments.kills
        for kill in range(kills):
            with self.running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as prpll:
                self.wait_for_results(prpll, KILLED_SHARE * kill / kills)
                if kill % 5 == 2:
                    self.fill_disk(prpll)
                time.sleep(self.random.uniform(0, 0.03))
                # A disk that is full at the very start is an error.
                require(prpll.poll() in (None, 5), f"prpll ended by itself with the code {prpll.returncode}")
            self.harm["kills"] += 1
            if kill % 2:
                self.damage_a_file()

    def finish(self, command: list[str]) -> tuple[int, int]:
        """Returns the resident memory in KiB once the process is warm, and at its end."""
        with self.running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as prpll:

            def memory() -> int:
                return int(Path(f"/proc/{prpll.pid}/status").read_text().split("VmRSS:")[1].split()[0])

            self.wait_for_results(prpll, min(1, len(self.result_lines()) / len(self.tasks) + 0.1))
            warm = memory()
            self.wait_until(prpll, self.is_all_delivered, 0.3)
            last = memory()
            prpll.terminate()
            require(prpll.wait(STALL_SECONDS) == 3, f"a stop gave the code {prpll.returncode}")
        return warm, last

    def run(self) -> None:
        mock = [sys.executable, str(Path(__file__).with_name("primenet_mock.py")), "--fault-rate=0.1"]
        mock += [f"--seed={self.arguments.seed}", f"--log={self.root / 'calls.jsonl'}"]
        with self.running(mock, stdout=subprocess.PIPE) as server:
            assert server.stdout
            url = server.stdout.readline().decode().strip()
            command = [str(self.arguments.binary.resolve()), "-dir", str(self.work), "-pool", str(self.pool)]
            command += f"-engine cpu -workers {WORKERS} -wait -block 100 -saveEvery 2ms -save 2".split()
            command += f"-primenet -user soak -server {url} -days 0 -checkIn 1s".split()
            self.torment(command)
            warm, last = self.finish(command)

        lines, calls = self.result_lines(), self.calls()
        results = [json.loads(line) for line in lines]
        require({result["exponent"] for result in results} <= {task.exponent for task in self.tasks}, "a stray result")
        for task in self.tasks:
            task.check([result for result in results if result["exponent"] == task.exponent])
        require(sorted(self.accepted_lines()) == sorted(lines), "the server did not accept each result once")
        require(not any(call["violation"] for call in calls), "the server saw a violation of its protocol")
        require(not any(self.root.glob("*/*.lck")), "a lock was left behind")
        require(last - warm <= MAX_GROWTH_KIB, f"memory grew from {warm} to {last} KiB")
        self.harm["server faults"] = sum(call["fault"] is not None for call in calls)
        require(len(+self.harm) == 4, f"some kind of harm never happened: {self.harm}")
        print(f"{len(self.tasks)} tasks gave {len(lines)} right results, each written once and accepted once,")
        print("through", ", ".join(f"{number} {harm}" for harm, number in self.harm.items()) + ".")
        print(f"Memory went from {warm} to {last} KiB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="such as target/release/prpll")
    parser.add_argument("--tasks", type=int, default=500)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="sets the tasks and the harm, though not the exact timing")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave it for a look")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.keep:
            arguments.keep.mkdir()
        Soak(arguments, (arguments.keep or Path(scratch)).resolve()).run()


if __name__ == "__main__":
    main()
