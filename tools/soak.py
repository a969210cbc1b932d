#!/usr/bin/env python3
"""Runs many small tasks through prpll while killing it, filling its disk, harming its files and failing its server.

It succeeds if every result is right, was written once and was accepted once, every PRP test has its whole proof, no
sound save was set aside, and memory stayed flat. Linux only.
"""

import argparse
import hashlib
import json
import math
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

Result = dict[str, Any]

WORKERS = 3
B1, B2 = 60, 900
CERT_SQUARINGS = 500
# Kills fall in this share of the tasks. One process does the rest, and its memory is watched.
KILLED_SHARE = 0.6
MAX_GROWTH_KIB = 2048
STALL_SECONDS = 300
PROOF_POWER = 3
# This prime is tested several times. It is large enough for the random shifts to differ.
REPEATED_PRIME, REPEATS = 9689, 4
# Lines that a slow writer adds, each in two parts, through a file that it holds open.
SLOW_LINES = 5
# These faults never change a result unnoticed, not even that of an LL test.
ENGINE_FAULTS = ["device,after=1500,every=1,count=2", "fatal,after=1500,every=1,count=1", "roundoff,after=1500,count=1"]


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
        times = REPEATS if self.exponent == REPEATED_PRIME else 1
        require(found == special.get(self.kind, [self.kind]) * times, f"{self} has the results {found}")
        shifts = {result.get("shift-count") for result in results}
        require(times == 1 or len(shifts) == times, f"the tests of {self} replay one another: {shifts}")
        powers = {result.get("proof", {}).get("power") for result in results if result["worktype"] == "PRP-3"}
        require(powers <= {PROOF_POWER}, f"{self} has a proof of the power {powers}")
        require(all(map(self.is_right, results)), f"{self} has a wrong result among {results}")


class Soak:
    def __init__(self, arguments: argparse.Namespace, root: Path) -> None:
        self.arguments, self.root = arguments, root
        self.work, self.pool = root / "work", root / "pool"
        self.random = random.Random(arguments.seed)
        self.harm: Counter[str] = Counter()
        self.damaged: set[Path] = set()
        kinds = ["PRP", "PRP", "cofactor", "LL", "LL", "Cert", "P-1", "P-1 and PRP"]
        exponents = islice((n for n in count(1000) if is_prime(n) and n != REPEATED_PRIME), arguments.tasks)
        self.tasks = [Task(self.random.choice(kinds), exponent) for exponent in exponents]
        self.random.shuffle(self.tasks)
        self.tasks.insert(len(self.tasks) // 4, Task("LL", REPEATED_PRIME))
        for folder in self.work, self.pool, root / "linked":
            folder.mkdir()
        lines = [task.line() * (REPEATS if task.exponent == REPEATED_PRIME else 1) for task in self.tasks]
        self.slow_parts = [part for line in lines[-SLOW_LINES:] for part in (line[:7], line[7:])]
        (root / "linked/worktodo.txt").write_text("".join(lines[:-SLOW_LINES]), newline="\r\n")
        (self.pool / "worktodo.txt").symlink_to("../linked/worktodo.txt")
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

    def files_of_queued_tasks(self) -> list[Path]:
        queued = "".join(path.read_text() for path in self.work.glob("worktodo*.txt"))
        folders = [path for path in self.work.iterdir() if f",{path.name.split('-')[-1]}," in queued]
        folders = [path for path in folders if not path.name.startswith("prime-")]
        files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
        return sorted(path for path in files if path.suffix not in (".bad", ".new") and path.stat().st_size)

    def flip_a_bit(self, path: Path) -> None:
        data = bytearray(path.read_bytes())
        data[self.random.randrange(len(data))] ^= 1 << self.random.randrange(8)
        path.write_bytes(data)

    def damage_saves_and_residues(self, _: ExitStack) -> bool:
        files = self.files_of_queued_tasks()
        for victim in self.random.sample(files, min(2, len(files))):
            self.damaged.add(victim)
            if self.random.random() < 0.5:
                self.flip_a_bit(victim)
            else:
                os.truncate(victim, self.random.randrange(victim.stat().st_size))
        return bool(files)

    def delete_residues(self, _: ExitStack) -> bool:
        residues = [path for path in self.files_of_queued_tasks() if path.parent.name == "proof"]
        for residue in residues:
            residue.unlink()
        return bool(residues)

    def make_a_save_unreadable(self, afterwards: ExitStack) -> bool:
        saves = [path for path in self.files_of_queued_tasks() if path.suffix in (".prp", ".ll", ".save")]
        if not saves:
            return False
        save = self.random.choice(saves)
        data = save.read_bytes()
        save.unlink()
        # A link to itself fails every read, whoever the user is.
        save.symlink_to(save.name)

        def restore() -> None:
            if save.is_symlink():
                save.unlink()
                save.write_bytes(data)

        afterwards.callback(restore)
        return True

    def damage_for_one_run(self, files: list[Path], afterwards: ExitStack) -> bool:
        """No program can mend these files, so the user's backup does."""
        if files:
            victim = self.random.choice(sorted(files))
            afterwards.callback(victim.write_bytes, victim.read_bytes())
            self.flip_a_bit(victim)
        return bool(files)

    def damage_a_start_value(self, afterwards: ExitStack) -> bool:
        known = [path for path in self.work.glob("*.cert") if (self.work / f".prpll/{path.name}.md5").exists()]
        # The start value of a Cert that has ended may be about to be deleted.
        waiting = (self.pool / "worktodo.txt").read_text()
        return self.damage_for_one_run([path for path in known if f",{path.stem[1:]}," in waiting], afterwards)

    def damage_a_waiting_proof(self, afterwards: ExitStack) -> bool:
        reported = {json.loads(line)["exponent"] for line in self.result_lines() if '"proof"' in line}
        proofs = [path for path in self.work.glob("proof/*") if int(path.name.split("-")[0]) in reported]
        return self.damage_for_one_run(proofs, afterwards)

    def damage_journals(self) -> None:
        for journal in self.root.glob("*/.prpll/*.journal"):
            first, _, second = journal.read_bytes().partition(b"\n")
            # With one copy damaged already, the result would be lost for good.
            if first + b"\n" == second:
                self.flip_a_bit(journal)
                self.harm["damaged journals"] += 1

    def prpll(self, folder: Path, *flags: str) -> list[str]:
        return [str(self.arguments.binary.resolve()), "-dir", str(folder), *flags]

    def move_a_task_away_and_back(self, _: ExitStack) -> bool:
        """Each command is killed once before it may end."""
        saves = [path for path in self.files_of_queued_tasks() if path.suffix in (".prp", ".ll", ".save")]
        exponents = sorted({save.name.split("-")[0] for save in saves} - {str(REPEATED_PRIME)})
        if not exponents:
            return False
        archive = self.root / "moved.tar"
        for flags in ["-export", exponents[0], str(archive)], ["-import", str(archive)]:
            with self.running(self.prpll(self.work, *flags), stderr=subprocess.DEVNULL):
                time.sleep(self.random.uniform(0, 0.03))
            ended = subprocess.run(self.prpll(self.work, *flags), check=False, capture_output=True, text=True)
            # The task may have no sound save, or its result may have been waiting in a journal.
            if flags[0] == "-export" and ended.returncode == 2 and not archive.exists():
                return False
            require(ended.returncode == 0 or "already" in ended.stderr, f"{flags[0]} failed: {ended.stderr}")
        archive.unlink()
        return True

    def edit_settings(self) -> None:
        settings = ["-throttle 90,100,100", "-hours Mon-Sun -log 500", "-pauseWhile no-such-*", "-workPref 151,4,150"]
        (self.work / "config.txt").write_text(self.random.choice(settings))
        self.harm["edits of config.txt"] += 1

    def write_slowly(self, add: IO[str]) -> None:
        add.write(self.slow_parts.pop(0))
        add.flush()
        self.harm["slowly written parts of lines"] += 1

    def kill_with_a_result_in_the_journal(self, prpll: "subprocess.Popen[bytes]") -> None:
        """Another program's locks hold the results back, which leaves time for a kill at just that point."""
        locks = [self.work / f"results-{worker}.txt.lck" for worker in range(WORKERS)]
        with ExitStack() as held:
            for lock in locks:
                with suppress(FileExistsError):
                    lock.touch(exist_ok=False)
                    held.callback(lock.unlink)
            time.sleep(0.2)
            prpll.kill()
            prpll.wait()

    def run_and_end(self, command: list[str], number: int) -> None:
        faults = self.random.choice(ENGINE_FAULTS) if number % 3 == 1 else ""
        self.harm["runs on a faulty engine"] += bool(faults)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with self.running(command, env=os.environ | {"PRPLL_FAULTS": faults}, **quiet) as prpll:
            self.wait_for_results(prpll, KILLED_SHARE * number / self.arguments.kills)
            if number % 4 == 0:
                self.edit_settings()
            if number % 5 == 2:
                self.fill_disk(prpll)
            time.sleep(self.random.uniform(0, 0.03))
            # A disk that is full at the very start is an error.
            require(prpll.poll() in (None, 5), f"prpll ended by itself with the code {prpll.returncode}")
            if number % 10 == 3:
                self.kill_with_a_result_in_the_journal(prpll)
            elif number % 10 == 6:
                prpll.terminate()
                # A signal in the first moments finds no handler yet, and an unreadable save is an error.
                code = prpll.wait(STALL_SECONDS)
                require(code in (3, 5, -signal.SIGTERM), f"a stop gave the code {code}")
            self.harm["stops" if number % 10 == 6 else "kills"] += 1

    def torment(self, command: list[str]) -> None:
        harms = {
            "damaged start values": self.damage_a_start_value,
            "damaged saves and residues": self.damage_saves_and_residues,
            "losses of all residues": self.delete_residues,
            "unreadable saves": self.make_a_save_unreadable,
            "moves of a task": self.move_a_task_away_and_back,
            "damaged proofs": self.damage_a_waiting_proof,
        }
        self.harm.update(dict.fromkeys([*harms, "damaged journals"], 0))
        # Certs run first, so only a short first run leaves start values that prpll has seen and not yet used.
        subprocess.run([*command, "-iters", "1"], check=False, capture_output=True, timeout=STALL_SECONDS)
        with (self.pool / "worktodo.add").open("a") as add:
            for number in range(self.arguments.kills):
                with ExitStack() as afterwards:
                    # Of the harms that find something to strike, the one that has struck least is done.
                    for name in sorted(harms, key=lambda name: self.harm[name]):
                        if harms[name](afterwards):
                            self.harm[name] += 1
                            break
                    self.run_and_end(command, number)
                self.damage_journals()
                if self.slow_parts:
                    self.write_slowly(add)
            while self.slow_parts:
                self.write_slowly(add)

    def finish(self, command: list[str]) -> tuple[int, int]:
        """Returns the resident memory in KiB once the process is warm, and at its end."""
        # Only a process under PRPLL_FAULTS sends the results that faulty runs have had a part in.
        harmless = os.environ | {"PRPLL_FAULTS": "flip,count=0"}
        with self.running(command, env=harmless, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as prpll:

            def memory() -> int:
                return int(Path(f"/proc/{prpll.pid}/status").read_text().split("VmRSS:")[1].split()[0])

            self.wait_for_results(prpll, min(1, len(self.result_lines()) / len(self.tasks) + 0.1))
            warm = memory()
            (self.work / "config.txt").write_text("-throttle broken")
            self.wait_until(prpll, lambda: "old settings stay" in (self.work / "status-0.json").read_text(), 0.1)
            self.edit_settings()
            self.wait_until(prpll, self.is_all_delivered, 0.3)
            last = memory()
            # The soak's primes count as new, so the verdict is that the folder has to be backed up first.
            left = subprocess.run(self.prpll(self.work, "-leave"), check=False, capture_output=True, text=True)
            obstacles = [line for line in left.stdout.splitlines()[1:] if "NEW PRIME" not in line]
            require(left.returncode == prpll.wait(STALL_SECONDS) == 8 and not obstacles, f"-leave says {left.stdout}")
        return warm, last

    def run(self) -> None:
        # Every prime counts as new, so it is sent even if its line has got no assignment.
        os.environ["PRPLL_HIDE_PRIMES"] = ",".join(str(task.exponent) for task in self.tasks)
        mock = [sys.executable, str(Path(__file__).with_name("primenet_mock.py")), "--fault-rate=0.1"]
        mock += ["--fault=ra:lost", *["--fault=upload:401"] * 5]
        mock += [f"--seed={self.arguments.seed}", f"--log={self.root / 'calls.jsonl'}"]
        with self.running(mock, stdout=subprocess.PIPE) as server:
            assert server.stdout
            url = server.stdout.readline().decode().strip()
            command = self.prpll(self.work, "-pool", str(self.pool))
            command += f"-engine cpu -workers {WORKERS} -wait -block 100 -saveEvery 2ms -save 2".split()
            command += ["-proof", str(PROOF_POWER)]
            command += f"-primenet -user soak -server {url} -days 0 -checkIn 1s".split()
            self.torment(command)
            warm, last = self.finish(command)

        lines, calls = self.result_lines(), self.calls()
        results = [json.loads(line) for line in lines]
        require({result["exponent"] for result in results} <= {task.exponent for task in self.tasks}, "a stray result")
        for task in self.tasks:
            task.check([result for result in results if result["exponent"] == task.exponent])
        primes = {
            result["exponent"] for result in results if result.get("status") == "P" and "known-factors" not in result
        }
        recorded = {int(path.parent.name.split("-")[1]) for path in self.work.glob("prime-*/tests.jsonl")}
        require(recorded == primes, f"the primes {primes} have the records {recorded}")
        require(sorted(self.accepted_lines()) == sorted(lines), "the server did not accept each result once")
        require(not any(call["violation"] for call in calls), "the server saw a violation of its protocol")
        set_aside = {path.with_name(path.name.replace(".bad", "")) for path in self.work.rglob("*.bad")}
        require(set_aside <= self.damaged, f"sound saves were set aside: {set_aside - self.damaged}")
        require((self.pool / "worktodo.txt").is_symlink(), "the pool's work file is a link no more")
        require(not any(self.root.glob("*/*.lck")), "a lock was left behind")
        require(last - warm <= MAX_GROWTH_KIB, f"memory grew from {warm} to {last} KiB")
        self.harm["server faults"] = sum(call["fault"] is not None for call in calls)
        require(all(self.harm.values()), f"some kind of harm never happened: {self.harm}")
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
