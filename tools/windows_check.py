#!/usr/bin/env python3
"""Tries under Wine what only the Windows build does: tools/windows_check.py PRPLL.EXE"""

import json
import os
import re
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


def wine(*command: object) -> None:
    subprocess.run([WINE, *map(str, command)], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def saves_on(binary: str, folder: Path, end: Callable[[int], None]) -> None:
    """The run must get past its first save, and then save where it was ended."""
    log, status = folder / "gpuowl.log", folder / "status-0.json"
    with (folder / "trace").open("wb") as trace:
        environment = os.environ | {"WINEDEBUG": "-all,warn+ntdll"}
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
        end(json.loads(status.read_text())["pid"])
        assert process.wait(20) == STOPPED, log.read_text()
    finally:
        process.kill()
    last = int(re.findall(r"OK +(\d+) ", log.read_text())[-1])
    assert last >= 500 and (folder / f"216091/216091-{last:09}.prp").exists(), log.read_text()
    # Wine traces the requests about sleep: one to stay awake, and then one to allow it again.
    requests = re.findall(r"SetThreadExecutionState \(0x(\w+)", (folder / "trace").read_text())
    assert requests == ["80000001", "80000000"], requests


def saves_on_ctrl_c(binary: str, folder: Path) -> None:
    terminal = Terminal([WINE, binary, *LONG_TEST, "-nospin"], folder, dict(os.environ))
    try:
        terminal.answer("us/it", "\x03")
        terminal.answer("stopped; start again", "")
        assert terminal.process.wait(20) == STOPPED
    finally:
        terminal.process.kill()


def pauses_for_a_program_and_runs_a_hook(binary: str, folder: Path) -> None:
    game = subprocess.Popen([WINE, "cmd"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert game.stdout is not None and game.stdout.readline()
    (folder / "hook.bat").write_text("@set /p line=\r\n@echo %line%\r\n")
    flags = ["-engine", "cpu", "-ll", "1279", "-pauseWhile", "CMD", "-onEvent", "hook.bat"]
    terminal = Terminal([WINE, binary, *flags], folder, dict(os.environ))
    try:
        terminal.answer("paused while CMD runs", "")
        game.communicate(b"exit\r\n")
        terminal.answer("is prime!", "")
        assert terminal.process.wait(20) == 0
    finally:
        terminal.process.kill()
        game.kill()
    events = re.findall(r'"event":"(\w+)"', (folder / "hook.log").read_text())
    assert events == ["start", "pause", "resume", "result", "prime", "stop"], events


def window_stays_open(binary: str, folder: Path) -> None:
    terminal = Terminal([WINE, binary], folder, dict(os.environ))
    terminal.answer("Set prpll up now?", "no")
    terminal.answer("Press Enter to close", "")
    assert terminal.process.wait(60) == 0


def main() -> None:
    binary = str(Path(sys.argv[1]).resolve())
    endings: dict[str, Callable[[int], None]] = {
        "closing the console": lambda pid: wine("close_console", pid),
        "taskkill": lambda pid: wine("taskkill", "/pid", pid),
        "the end of the session": lambda _: wine("wineboot", "--end-session", "--shutdown"),
    }
    for name, end in endings.items():
        with tempfile.TemporaryDirectory() as folder:
            saves_on(binary, Path(folder), end)
        print(f"ok: it keeps the computer awake, and saves on {name}")
    for check in [saves_on_ctrl_c, pauses_for_a_program_and_runs_a_hook, window_stays_open]:
        with tempfile.TemporaryDirectory() as folder:
            check(binary, Path(folder))
        print(f"ok: {check.__name__.replace('_', ' ')}")


if __name__ == "__main__":
    main()
