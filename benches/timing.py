"""Checks and times a peer, by the method of `wgpu-attn bench`.

A peer is a process. Its argument is its settings, and it answers each line of JSON with another:

    {"ask": "version"}                    "its name, version and device"
    {"ask": "ways", "folder": F}          ["each way in which it can do the exported work", ...]
    {"ask": "check", "folder", "way"}     {"result": [largest error, largest expected value], ...}
    {"ask": "prepare", "folder", "way"}   null, once it is ready to repeat the work
    {"ask": "time", "steps": N}           the seconds of them all, from an idle device to an idle one
    {"ask": "memory"}                     the most bytes that it has had on a GPU, or null

If it cannot, it says why on its standard error, and ends.
"""

import json
import math
import os
import resource
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = Any

SAMPLE_SECONDS = 0.1
# Sampling ends at the first of these to be reached: so many samples, after so many seconds.
ENOUGH = [(7, 0.0), (3, 2.0), (1, 5.0)]
# The largest error, over the largest value of its tensor.
F32_TOLERANCE = 1e-4
F16_TOLERANCE = 3e-2
INT8_TOLERANCE = 4e-3
# glibc otherwise gives each large tensor's memory back, and the next one's pages fault in anew.
KEEP_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}


class Problem(Exception):
    """Why there is no time: a word for the table, and a reason for the notes."""


def limit_memory() -> None:
    """So that a peer that needs too much fails by itself, and leaves the machine alone."""
    most = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * 2 // 3
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))


class Process:
    def __init__(self, command: list[str], settings: Json) -> None:
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        is_limited = sys.platform == "linux" and not settings["gpu"]
        try:
            self.child = subprocess.Popen(
                [*command, json.dumps(settings)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.errors,
                text=True,
                env=os.environ
                | {"RUST_BACKTRACE": "0"}
                | (KEEP_HEAP if settings["keeps_heap"] else {}),
                start_new_session=True,
                preexec_fn=limit_memory if is_limited else None,  # noqa: PLW1509
            )
        except OSError as error:
            raise Problem("missing", f"{command[0]}: {error.strerror}") from error

    def ask(self, request: Json, seconds: float) -> Json:
        assert self.child.stdin and self.child.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.child.stdin, flush=True)
        if not select.select([self.child.stdout], [], [], max(seconds, 0))[0]:
            raise TimeoutError
        if answer := self.child.stdout.readline():
            return json.loads(answer)
        self.errors.seek(0)
        lines = [it for it in self.errors.read().splitlines() if it and not it.startswith("note:")]
        reason = lines[-1][:200] if lines else f"it ended with status {self.child.wait()}"
        raise Problem("out of memory" if "alloc" in reason else "failed", reason)

    def peak_bytes(self) -> int | None:
        """Its most resident memory, on Linux."""
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{self.child.pid}/status").read_text()
            return int(status.split("VmHWM:")[1].split()[0]) << 10
        return None

    def stop(self) -> None:
        # With any processes that it has started.
        with suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()
        self.errors.close()


class Peer:
    def __init__(self, title: str, command: list[str], settings: Json, limit: float) -> None:
        self.title, self.command, self.settings, self.limit = title, command, settings, limit
        self.process: Process | None = None
        self.absence: str | None = None
        self.deadline = math.inf

    def introduce(self) -> str:
        # The first start may read gigabytes of libraries from a cold disk.
        self.deadline = time.monotonic() + 300
        try:
            return str(self.ask("version"))
        except Problem as problem:
            self.absence = problem.args[1]
            return f"missing ({self.absence})"
        finally:
            self.stop()

    def measure(self, task: Json, folder: Path) -> Json:
        """The figures of its fastest way, or why there are none. `others` has the other ways'."""
        if self.absence:
            return {"problem": "missing"}
        if has_peak(task):
            self.stop()
        self.deadline = time.monotonic() + self.limit
        try:
            ways = self.ask("ways", folder=str(folder))
        except Problem as problem:
            return describe(problem)
        tries: list[Json] = []
        for way in ways:
            fastest = min((it.get("seconds", math.inf) for it in tries), default=math.inf)
            try:
                outcome = self.attempt(task, {"folder": str(folder), "way": way}, fastest)
                outcome |= self.memory() if has_peak(task) else {}
            except Problem as problem:
                outcome = describe(problem)
            tries.append(outcome | {"way": way})
            # Nor may it hold much memory while the others run.
            if has_peak(task) or self.process and (self.process.peak_bytes() or 0) > 2 << 30:
                self.stop()
        tries.sort(key=lambda it: it.get("seconds", math.inf))
        return tries[0] | {"others": tries[1:]} if tries else {"problem": "n/a"}

    def attempt(self, task: Json, case: dict[str, str], to_beat: float) -> Json:
        self.deadline = time.monotonic() + self.limit
        error, name = worst_error(self.ask("check", **case))
        tolerance = F16_TOLERANCE if self.settings["half"] else F32_TOLERANCE
        if not error <= (INT8_TOLERANCE if task["work"].get("int8") else tolerance):
            raise Problem("differs", f"`{name}` is off by {error:.1e} of its size")
        if has_peak(task):
            self.stop()
        self.ask("prepare", **case)
        # A whole command takes so long that a warm-up would change nothing.
        steps = 1 if task["work"]["kind"] == "command" else self.warm_up(task["least_steps"])

        start = time.monotonic()
        samples: list[float] = []
        while not any(len(samples) >= n and time.monotonic() - start >= s for n, s in ENOUGH):
            samples.append(self.repeat(steps))
            if min(samples) > 1.5 * to_beat:
                break
        seconds = statistics.median(samples)
        spread = (max(samples) - min(samples)) / seconds
        return {"seconds": seconds, "spread": spread, "samples": len(samples), "error": error}

    def warm_up(self, least_steps: int) -> int:
        """Finds how many steps make a sample."""
        steps, seconds = 1, self.repeat(1)
        if seconds < 1:
            seconds = self.repeat(1)
        while seconds * steps < SAMPLE_SECONDS / 1.5:
            steps *= 2
            seconds = self.repeat(steps)
        return max(steps, least_steps)

    def repeat(self, steps: int) -> float:
        return float(self.ask("time", steps=steps)) / steps

    def memory(self) -> dict[str, int | None]:
        assert self.process
        return {"peak_bytes": self.process.peak_bytes(), "bytes": self.ask("memory")}

    def ask(self, question: str, **details: object) -> Json:
        try:
            self.process = self.process or Process(self.command, self.settings)
            return self.process.ask({"ask": question, **details}, self.deadline - time.monotonic())
        except TimeoutError:
            self.stop()
            raise Problem("too slow", f"it was stopped after {self.limit:g} s") from None
        except Problem:
            self.stop()
            raise

    def stop(self) -> None:
        if self.process:
            self.process.stop()
            self.process = None


def has_peak(task: Json) -> bool:
    """A model is timed in a process that does nothing else, for the peak of its memory."""
    return task["work"]["kind"] in ("step", "prediction")


def describe(problem: Problem) -> Json:
    return dict(zip(["problem", "reason"], problem.args, strict=True))


def worst_error(errors: dict[str, list[float | None]]) -> tuple[float, str]:
    """Some gradients are 0 but for rounding, so no size counts as below 0.1 % of the largest."""
    floor = 1e-3 * max(size or 0 for _, size in errors.values())
    return max(
        (math.inf if error is None or math.isnan(error) else error / max(size or 0, floor), name)
        for name, (error, size) in errors.items()
    )
