"""What the measuring tools share: running prpll on a device, and reading its tables."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Measurement = dict[str, Any]


@dataclass(frozen=True)
class Size:
    """A row of -info. `name` is what -fft takes for it, such as 7.50M or ntt6:2.00M."""

    name: str
    shape: str
    largest: int
    megabytes: float

    @staticmethod
    def of_row(row: str) -> "Size":
        length, _, shape, _, largest, *_, megabytes = row.split()
        prefix, colon, _ = shape.rpartition(":")
        return Size(prefix + colon + length, shape, int(largest), float(megabytes))


class Program:
    def __init__(self, path: Path, engine: str | None = None) -> None:
        self.path = str(path.resolve())
        self.command = [self.path, *(["-engine", engine] if engine else [])]

    def output(self, *arguments: object, files: dict[str, str] | None = None) -> str:
        return self.output_and_log(*arguments, files=files)[0]

    def output_and_log(self, *arguments: object, files: dict[str, str] | None = None) -> tuple[str, str]:
        """Runs in a new folder, where no config.txt or tuning has a say. The output is the results file, if any.

        The log is all that the program printed.
        """
        with tempfile.TemporaryDirectory() as folder:
            for name, text in (files or {}).items():
                Path(folder, name).write_text(text)
            command = [*self.command, *map(str, arguments)]
            done = subprocess.run(command, cwd=folder, text=True, capture_output=True, check=False)
            if done.returncode != 0:
                raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
            results = Path(folder, "results.txt")
            return results.read_text() if results.exists() else done.stdout, done.stdout + done.stderr

    def device(self) -> str:
        first = json.loads(self.output("-devices", "json"))[0]
        return f"{first['name']}, driver {first['driver']}"

    def sizes(self, *only: str) -> list[Size]:
        """Every size with its usual shape, or the likeliest shapes of one."""
        return [Size.of_row(row) for row in self.output("-info", *only).splitlines()[1:]]

    def usual_sizes(self) -> list[Size]:
        """The sizes that some exponent gets by default, which are those that -help lists."""
        listed = set(self.output("-help").rpartition("largest exponents")[2].split())
        return [size for size in self.sizes() if size.name in listed]

    def measure(self, variants: Iterable[str]) -> list[Measurement]:
        text = self.output("-d", 0, "-measure", "variants.txt", files={"variants.txt": "\n".join(variants)})
        return [json.loads(line) for line in text.splitlines()]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prpll", type=Path, help="the binary")
    parser.add_argument("--engine", choices=["fp64", "ntt"], help="instead of the one that prpll would choose")
    return parser


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    args = parser.parse_intermixed_args()
    args.prpll = Program(args.prpll, args.engine)
    return args


def read_measurements(paths: Iterable[Path]) -> list[Measurement]:
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def write_measurements(path: Path, measurements: Iterable[Measurement]) -> None:
    path.write_text("".join(json.dumps(measurement) + "\n" for measurement in measurements))
