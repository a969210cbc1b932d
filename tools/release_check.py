#!/usr/bin/env python3
"""Tries the archives in dist/ as a new user would: from the setup to a result and a proof at the stand-in server.

The Windows one runs under Wine. Neither has a toolchain on its PATH.
"""

import hashlib
import json
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOLS = Path(__file__).resolve().parent
DIST = TOOLS.parent / "dist"
DEADLINE_SECONDS = 600
# The end of each question, and what is typed. M23209 is prime.
DIALOGUE = [
    ("Set prpll up now?", ""),
    ("Your user name", "ada"),
    ("The card", "1"),
    ("The kind of work", "1"),
    ("Test the card now", "no"),
    ("start now?", "yes"),
]
ASSIGNMENT = "A=1&b=2&c=-1&w=150&n=23209"
# What tools/wine/run and Debian's wrapper of Wine call. PoCL, which stands for the card's driver, links with ld.
ALLOWED = ["bash", "sh", "env", "dirname", "basename", "realpath", "wine", "wineserver", "ld"]


class Terminal:
    def __init__(self, command: list[str], folder: Path, environment: dict[str, str]) -> None:
        self.keyboard, screen = pty.openpty()
        # This makes it the terminal that controls the process, so that Ctrl-C works.
        command = [shutil.which("setsid") or "setsid", "--ctty", *command]
        self.process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=screen, stdout=screen, stderr=screen
        )
        self.deadline = time.monotonic() + DEADLINE_SECONDS
        self.shown = ""

    def watch(self) -> None:
        if select.select([self.keyboard], [], [], 0.2)[0]:
            self.shown += os.read(self.keyboard, 65536).decode(errors="replace")
        elif self.process.poll() is not None or time.monotonic() > self.deadline:
            sys.exit(f"It ended or hangs after:\n{self.shown}")

    def answer(self, question: str, answer: str) -> None:
        # Wine draws blanks by moving the cursor.
        while question.replace(" ", "") not in re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\s", "", self.shown):
            self.watch()
        # Wine misreads what is typed before it has begun to listen.
        time.sleep(1)
        os.write(self.keyboard, f"{answer}\r".encode())


def check(archive: Path, scratch: Path) -> None:
    shutil.unpack_archive(archive, scratch / "unpacked")
    (folder,) = (scratch / "unpacked").iterdir()
    for name in ["README.txt", "worktodo.example", "licences/LICENSE-MIT", "licences/THIRD-PARTY.txt"]:
        assert (folder / name).stat().st_size > 0, name
    command = [str(folder / "prpll")]
    if archive.suffix == ".zip":
        command = [str(TOOLS / "wine/run"), "prpll.exe"]
        subprocess.run([*command, "-version"], cwd=folder, check=True)

    (scratch / "bin").mkdir()
    for name in ALLOWED:
        if path := shutil.which(name):
            (scratch / "bin" / name).symlink_to(path)
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"PATH": str(scratch / "bin"), "PRPLL_CACHE": str(scratch / "cache")}

    log = scratch / "calls.jsonl"
    mock = [sys.executable, str(TOOLS / "primenet_mock.py"), "--log", str(log), "--assign", ASSIGNMENT]
    server = subprocess.Popen(mock, stdout=subprocess.PIPE, text=True)
    assert server.stdout is not None
    url = server.stdout.readline().strip()
    assert url.startswith("http://127.0.0.1:")
    terminal = Terminal([*command, "-server", url], folder, environment)
    try:
        for question, answer in DIALOGUE:
            terminal.answer(question, answer)
        while not (folder / "primenet-sent.txt").exists() or any(folder.glob("proof/*.proof")):
            terminal.watch()
    finally:
        terminal.process.kill()
        server.kill()

    calls = [json.loads(line) for line in log.read_text().splitlines()]
    assert not any(call.get("violation") for call in calls), calls
    (result,) = [json.loads(call["fields"]["m"]) for call in calls if call["call"] == "ar"]
    assert (result["exponent"], result["status"], result["user"]) == (23209, "P", "ada"), result
    assert any(call["call"] == "chunk" and call["code"] == 0 for call in calls), calls
    system, engine, proof = result["program"]["os"]["os"], result["fft-type"], result["proof"]["md5"]
    print(f"ok {archive.name}: M23209 is prime on {system} with {engine}, and the server has the proof {proof}")


def main() -> None:
    for line in (DIST / "SHA256SUMS").read_text().splitlines():
        checksum, name = line.split()
        assert hashlib.sha256((DIST / name).read_bytes()).hexdigest() == checksum, name
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            check(DIST / name, Path(scratch))


if __name__ == "__main__":
    main()
