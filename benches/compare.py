"""Times wgpu-attn beside its peers in one run, and prints one Markdown table.

    python benches/compare.py target/release/wgpu-attn --device cpu
    python benches/compare.py target/release/wgpu-attn --only step --skip untuned --peer best

Each peer gets our inputs, and must reproduce our results before it is timed. The status is 1 if one
did not, or if wgpu-attn failed. docs/performance.md describes the rows and the peers.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import table
from batches import write_batches
from timing import Json, Peer

HERE = Path(__file__).parent
PEERS = {
    "eager": "PyTorch eager",
    "best": "PyTorch at its best",
    "burn": "burn",
    "onnx": "ONNX Runtime",
    "fasttext": "fastText",
}


class BenchFailed(Exception):
    pass


def parse(arguments: list[str]) -> argparse.Namespace:
    target = Path(os.environ.get("CARGO_TARGET_DIR", HERE / "burn/target"))
    burn = target / "release/examples/burn-peer"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("binary", help="a release build of wgpu-attn")
    add("--device", default="auto", help="as for wgpu-attn; the peers use the same kind")
    add("--tier", help="as for `wgpu-attn bench` (default: the best in f32)")
    add("--only", action="append", default=[], metavar="TEXT", help="rows whose name has this")
    add("--skip", action="append", default=[], metavar="TEXT", help="rows to leave out")
    add("--exact", action="store_true", help="make --only and --skip match whole names")
    add("--peer", action="append", choices=PEERS, help="only these peers (default: all)")
    add("--burn", default=str(burn), metavar="PATH", help="a release build of benches/burn")
    add("--compile", action="store_true", help="let PyTorch at its best try torch.compile")
    add("--limit", type=float, default=60, metavar="SECONDS", help="for a peer's try at a row")
    add("--json", type=Path, default=Path("target/bench.json"), metavar="FILE", help="all figures")
    return parser.parse_args(arguments)


def bench(options: argparse.Namespace, *arguments: str) -> Json:
    """The result of `wgpu-attn bench`, in a process of its own."""
    command = [options.binary, "bench", "--json", "--device", options.device, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BenchFailed((done.stderr.strip() or f"status {done.returncode}").splitlines()[-1])
    return json.loads(done.stdout or "null")


def list_rows(options: argparse.Namespace) -> Json:
    arguments = [f"--only={it}" for it in options.only] + [f"--skip={it}" for it in options.skip]
    arguments += ["--exact"] * options.exact + [f"--tier={options.tier}"] * bool(options.tier)
    try:
        return bench(options, "--list", *arguments)
    except (BenchFailed, OSError) as error:
        sys.exit(f"{options.binary}: {error}")


def can_do(peer: str, work: Json, device: Json) -> bool:
    predicts, model = work["kind"] == "prediction", work.get("model")
    match peer:
        case "onnx":
            return predicts and model == "minilm" and device["kind"] == "cpu"
        case "fasttext":
            return predicts and model == "text" and device["kind"] == "cpu"
        case "burn":
            return not predicts and model not in ("modernbert", "mpnet")
        case _:
            return not work.get("int8")


def make_peers(options: argparse.Namespace, listing: Json, tier: str) -> dict[str, Peer]:
    """Those that can do some of the rows."""
    device = listing["device"]
    settings = {
        "gpu": device["kind"] == "gpu",
        "software": device.get("software", False),
        "threads": device.get("threads"),
        "half": tier == "f16",
        "compile": options.compile,
    }
    torch = [sys.executable, str(HERE / "torch_peer/serve.py")]
    commands = {"eager": torch, "best": torch, "burn": [options.burn]}
    return {
        name: Peer(
            title,
            commands.get(name, [sys.executable, str(HERE / f"{name}_peer.py")]),
            settings | {"best": name == "best", "keeps_heap": name != "eager"},
            options.limit,
        )
        for name, title in PEERS.items()
        if name in (options.peer or PEERS)
        and any(can_do(name, task["work"], device) for task in listing["rows"])
    }


def measure(options: argparse.Namespace, task: Json, tier: str, peers: list[Peer]) -> Json:
    chosen = ["--tier", tier, "--exact", "--only", task["name"]]
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "case")
        try:
            bench(options, *chosen, "--export", str(folder))
            [ours] = bench(options, *chosen)["rows"]
        except BenchFailed as error:
            failure = {"problem": "failed", "reason": str(error)}
            return {"name": task["name"], "ours": failure, "peers": {}}
        if (folder / "examples.json").exists():
            write_batches(folder)
        theirs = {peer.title: peer.measure(task, folder) for peer in peers}
    return {"name": task["name"], "ours": ours, "peers": theirs}


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    listing = list_rows(options)
    device = listing["device"]
    tier = options.tier or [it for it in listing["tiers"] if it != "f16"][-1]
    peers = make_peers(options, listing, tier)
    versions = {peer.title: peer.introduce() for peer in peers.values()}
    report = {"device": device, "tier": tier, "peers": versions, "rows": []}
    options.json.parent.mkdir(parents=True, exist_ok=True)

    print(table.heading(report), flush=True)
    for task in listing["rows"]:
        able = [peer for name, peer in peers.items() if can_do(name, task["work"], device)]
        report["rows"].append(measure(options, task, tier, able))
        print(table.line(report, report["rows"][-1]), flush=True)
        # After each row, so that a run that is cut short leaves what it has.
        options.json.write_text(json.dumps(report, indent=1))
    for peer in peers.values():
        peer.stop()
    print(table.notes(report))
    sys.exit(any(map(table.is_wrong, report["rows"])))


if __name__ == "__main__":
    main(sys.argv[1:])
