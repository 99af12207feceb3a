#!/usr/bin/env python3
"""Checks that the shaders fit AMD's, NVIDIA's and Apple's chips, with Mesa's compilers and no GPU.

No pipeline may spill registers to memory, and two workgroups of each matmul and attention must fit on
a core of RDNA 3 and of Ampere. Other options go to `wgpu-attn bench --compile`, such as `--only TEXT`.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

AS_GPU = Path(__file__).with_name("as-gpu")
TIERS = {
    "rdna2": ["base", "subgroups"],
    "rdna3": ["base", "subgroups", "f16"],
    "ampere": ["base", "subgroups", "f16"],
    "m1": ["base", "subgroups"],
}
# All rows of the benchmark. One process could not take them all, as the stand-in for AMD's kernel
# driver runs out of memory.
PARTS = [
    ["--only", "MiniLM", "--skip", "untuned", "--skip", "int8"],
    ["--only", "MiniLM step, "],
    ["--only", "ModernBERT"],
    ["--only", "MPNet"],
    ["--skip", "MiniLM", "--skip", "ModernBERT", "--skip", "MPNet"],
]


def nearest_the_limit(gpu: str) -> list[str]:
    """The options for the rows whose pipelines take the most registers, as `--each` shows them."""
    # Tokens × a head's width. Apple's chips have the fewest registers, and are short of them on small
    # tiles too.
    shapes = ["128x63", "128x64", "128x127", "128x128"]
    if gpu == "m1":
        shapes += ["16x31", "16x63", "16x127", "128x31"]
    rows = [
        f"attention 2x2x{shape} {options} forward+backward (widths)"
        for shape in shapes
        for options in ["relative bias", "all options", "all positions"]
    ]
    rows += ["MiniLM step", "attention 2x2x128x64 ragged+dropout forward+backward (widths)"]
    return ["--exact", *(word for row in rows for word in ["--only", row])]


class CompileFailed(Exception):
    pass


@dataclass(frozen=True)
class Pipeline:
    name: str
    registers: int
    """Of 32 bits."""
    spills: int
    """Values or bytes: any number but 0 is a fault."""
    workgroups: int | None
    """Those that fit on a core, where that is checked."""
    instructions: int

    @property
    def is_product(self) -> bool:
        return "matmul" in self.name or "attention" in self.name

    @property
    def is_crowded(self) -> bool:
        return self.is_product and self.workgroups is not None and self.workgroups < 2


def read(gpu: str, line: str) -> Pipeline:
    row = json.loads(line)
    name = row["pipeline"]
    threads, memory = map(int, re.findall(r"(\d+) (?:threads|bytes)", name))
    warps = -(-threads // 32)
    if gpu == "m1":
        spills = row["Spills"] + row["Scratch"]
        return Pipeline(name, -(-row["GPRs"] // 2), spills, None, row["Instructions"])
    if gpu == "ampere":
        # A core has four files of 16,384 registers, given out by eights, and 100 KiB of workgroup
        # memory, of which each workgroup costs one more.
        registers = row["Number of GPRs"]
        room = 4 * (512 // (-(-registers // 8) * 8))
        workgroups = min(min(room, 48) // warps, (100 << 10) // (memory + 1024), 16)
        spills = row["Spills to memory"] + row["SLM size"]
        return Pipeline(name, registers, spills, workgroups, row["Instruction count"])
    # A workgroup processor has four SIMDs. The driver counts waves of 32, and allows for memory.
    spills = row["Spilled VGPRs"] + row["Scratch size"]
    workgroups = 4 * row["Subgroups per SIMD"] // warps
    return Pipeline(
        name, row["VGPRs"], spills, workgroups if gpu == "rdna3" else None, row["Instructions"]
    )


def compile_for(gpu: str, tier: str, binary: Path, options: list[str]) -> list[Pipeline]:
    statistics: list[str] = []
    for part in [options] if options else PARTS:
        command = [str(AS_GPU), gpu, str(binary.resolve()), "bench", "--compile", "--tier", tier]
        done = subprocess.run(command + part, capture_output=True, text=True, check=False)
        lines = done.stderr.splitlines()
        ours = [line for line in lines if line.startswith('{"pipeline"') and " threads, " in line]
        if done.returncode != 0 or not ours:
            raise CompileFailed("\n".join(line for line in lines if line not in ours))
        statistics += ours
    return [read(gpu, line) for line in dict.fromkeys(statistics)]


def summary(gpu: str, tier: str, pipelines: list[Pipeline]) -> str:
    def most_registers(kernel: str) -> int:
        return max((it.registers for it in pipelines if kernel in it.name), default=0)

    fits = [it.workgroups for it in pipelines if it.is_product and it.workgroups is not None]
    spilling = sum(it.spills > 0 for it in pipelines)
    cells = [
        len(pipelines),
        spilling,
        most_registers("matmul"),
        most_registers("attention"),
        min(fits, default=""),
    ]
    return f"| `{gpu}` | `{tier}` | " + " | ".join(map(str, cells)) + " |"


def faults(gpu: str, tier: str, pipelines: list[Pipeline]) -> Iterator[str]:
    for it in pipelines:
        if it.spills:
            yield f"{gpu}, {tier}: {it.name} spills ({it.spills})"
        elif it.is_crowded:
            yield f"{gpu}, {tier}: {it.name} takes {it.registers} registers, and only one workgroup fits"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--gpu", action="append", choices=list(TIERS), help="default: all")
    parser.add_argument("--tier", action="append", help="default: all that a GPU has")
    parser.add_argument("--each", action="store_true", help="list every pipeline")
    parser.add_argument("--quick", action="store_true", help="only the work nearest each limit")
    arguments, options = parser.parse_known_args()
    gpus = arguments.gpu or list(TIERS)
    jobs = [
        (gpu, tier) for gpu in gpus for tier in TIERS[gpu] if tier in (arguments.tier or [tier])
    ]

    # The first call installs the drivers, which two must not do at once.
    subprocess.run(
        [AS_GPU, gpus[0], arguments.binary.resolve(), "--version"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    print(
        "| GPU | Tier | Pipelines | Spill | Matmul's registers | Attention's | Workgroups a core |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    found: list[str] = []
    with ThreadPoolExecutor(2) as pool:
        chosen = {gpu: nearest_the_limit(gpu) if arguments.quick else [] for gpu in gpus}
        results = [
            pool.submit(compile_for, gpu, tier, arguments.binary, chosen[gpu] + options)
            for gpu, tier in jobs
        ]
        for (gpu, tier), result in zip(jobs, results, strict=True):
            try:
                pipelines = result.result()
            except CompileFailed as error:
                found.append(f"{gpu}, {tier}: {error}")
                continue
            print(summary(gpu, tier, pipelines), flush=True)
            found += faults(gpu, tier, pipelines)
            for it in pipelines if arguments.each else []:
                print(
                    f"{it.registers:>5} registers {it.spills:>4} spills {it.instructions:>6} instructions  {it.name}"
                )
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
