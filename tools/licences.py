#!/usr/bin/env python3
"""Prints the licences of the crates that the binary for a target is built from: tools/licences.py TARGET"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NAMES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE")
# Some crates name their licence without holding its text. Debian and Ubuntu keep the usual texts here.
COMMON = Path("/usr/share/common-licenses")
COMMON_TEXTS = {"LGPL-3.0": ["LGPL-3", "GPL-3"], "Apache-2.0": ["Apache-2.0"], "MPL-2.0": ["MPL-2.0"]}


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments, "--locked"], check=True, stdout=subprocess.PIPE, text=True).stdout


def usual_texts(licence: str) -> list[str]:
    if licence == "MIT":
        own = (Path(__file__).parent.parent / "LICENSE-MIT").read_text()
        return [own[own.index("Permission") :]]
    names = [name for key, names in COMMON_TEXTS.items() if key in licence for name in names]
    return [(COMMON / name).read_text() for name in names] or sys.exit(f"there is no text for the licence {licence}")


def main() -> None:
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", f"--target={sys.argv[1]}")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()[1:]}
    crates_by_text: dict[str, list[str]] = defaultdict(list)
    print("prpll is built with Rust's standard library (MIT OR Apache-2.0), and with these crates from crates.io:\n")
    for package in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        crate = f"{package['name']} v{package['version']}"
        if crate not in linked:
            continue
        authors = ", ".join(package["authors"]) or "its authors"
        print(f"{crate}: {package['license']}, copyright {authors}, {package['repository']}")
        folder = Path(package["manifest_path"]).parent
        files = [file for file in sorted(folder.iterdir()) if file.name.upper().startswith(NAMES) and file.is_file()]
        for text in [file.read_text(errors="replace") for file in files] or usual_texts(package["license"]):
            crates_by_text[text.strip()].append(crate)
    for text, crates in crates_by_text.items():
        print(f"\n{'=' * 100}\nFor {', '.join(crates)}:\n\n{text}")


if __name__ == "__main__":
    main()
