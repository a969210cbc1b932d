#!/usr/bin/env python3
"""Tries under Wine what only the Windows build does: tools/windows_check.py PRPLL.EXE"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from release_check import Terminal

WINE = str(Path(__file__).resolve().parent / "wine/run")
LONG_TEST = ["-engine", "cpu", "-prp", "216091", "-block", "100", "-log", "100"]
STOPPED = 3

Process = subprocess.Popen[bytes]


def wine(*command: object) -> None:
    subprocess.run([WINE, *map(str, command)], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def saves_on(binary: str, folder: Path, end: Callable[[Process, int], None]) -> None:
    """The run must get past its first save, and then save where it was ended."""
    log, status = folder / "gpuowl.log", folder / "status-0.json"
    with (folder / "trace").open("wb") as trace:
        environment = os.environ | {"WINEDEBUG": "-all,warn+thread"}
        process = subprocess.Popen(
            [WINE, binary, *LONG_TEST],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=trace,
            stderr=trace,
        )
    try:
        while not (status.exists() and " 500 " in log.read_text()):
            assert process.poll() is None, (folder / "trace").read_text()
            time.sleep(0.1)
        end(process, json.loads(status.read_text())["pid"])
        assert process.wait(60) == STOPPED, log.read_text()
    finally:
        process.kill()
    last = int(re.findall(r"OK +(\d+) ", log.read_text())[-1])
    assert last >= 500 and (folder / f"216091/216091-{last:09}.prp").exists(), log.read_text()
    # Wine traces the requests about sleep: one to stay awake, and then one to allow it again.
    requests = re.findall(r"SetThreadExecutionState \(0x(\w+)", (folder / "trace").read_text())
    assert requests == ["80000001", "80000000"], requests


def window_stays_open(binary: str, folder: Path) -> None:
    terminal = Terminal([WINE, binary], folder, dict(os.environ))
    terminal.answer("Set prpll up now?", "no")
    terminal.answer("Press Enter to close", "")
    assert terminal.process.wait(60) == 0


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    endings: dict[str, Callable[[Process, int], None]] = {
        "Ctrl-C": lambda process, _: process.send_signal(signal.SIGINT),
        "closing the console": lambda _, pid: wine("close_console", pid),
        "taskkill": lambda _, pid: wine("taskkill", "/pid", pid),
        "the end of the session": lambda *_: wine("wineboot", "--end-session", "--shutdown"),
    }
    for name, end in endings.items():
        with tempfile.TemporaryDirectory() as folder:
            saves_on(binary, Path(folder), end)
        print(f"ok: it keeps the computer awake, and saves on {name}")
    with tempfile.TemporaryDirectory() as folder:
        window_stays_open(binary, Path(folder))
    print("ok: the window stays open after a double click")


if __name__ == "__main__":
    main()
