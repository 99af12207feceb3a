"""Loads `wgpu-attn serve` from loopback, and compares its rate and answers with `predict`'s.

    python benches/load.py target/release/wgpu-attn MODEL texts.csv --device cpu

Each client sends one text, waits for the answer, and sends the next. The clients share the server's
cores, so they use bare sockets and read the answers afterwards. `predict` is timed before and after,
less its start, and the faster counts. The status is 1 if an answer is lost or differs.
"""

import argparse
import csv
import itertools
import json
import math
import os
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# As in the tests: batches of other shapes may round differently.
TOLERANCE = 1e-5
PATIENCE = 30
MEMORY_SAMPLES = 6


@dataclass
class Client:
    text: int = 0
    sent: float = 0
    received: bytes = b""


@dataclass
class Load:
    sent: int = 0
    seconds: float = 0
    processor_seconds: float = 0
    latencies: list[float] = field(default_factory=list)
    # How often each text got each body.
    answers: Counter[tuple[int, bytes]] = field(default_factory=Counter)
    megabytes: list[float] = field(default_factory=list)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("binary", help="a release build of wgpu-attn")
    add("model", help="a model of one text an example")
    add("data", type=Path, help="a CSV file")
    add("--column", default="text", help="its column of texts")
    add("--device", default="auto", help="as for wgpu-attn")
    add("--clients", type=int, default=64)
    add("--seconds", type=float, default=60)
    add("--rows", type=int, default=10_000, help="for `predict`; the texts repeat to fill them")
    return parser.parse_args()


def scores_of(prediction: dict[str, Any]) -> list[float]:
    """By label, or the one number."""
    scores = prediction.get("probabilities") or {"": prediction["value"]}
    return [scores[label] for label in sorted(scores)]


def predict(options: argparse.Namespace, texts: list[str]) -> tuple[float, list[list[float]]]:
    """The texts a second, and each one's scores."""
    with tempfile.TemporaryDirectory() as folder:
        data, results = Path(folder, "texts.jsonl"), Path(folder, "results.jsonl")

        def seconds(some: list[str]) -> float:
            data.write_text("".join(json.dumps({"text": text}) + "\n" for text in some))
            command = [options.binary, "predict", options.model, data, "--json"]
            command += ["--text-column", "text", "--device", options.device]
            with results.open("wb") as out:
                start = time.perf_counter()
                subprocess.run(command, stdout=out, stderr=subprocess.DEVNULL, check=True)
                return time.perf_counter() - start

        start = min(seconds(texts[:1]) for _ in range(3))
        rate = (len(texts) - 1) / (seconds(texts) - start)
        return rate, [scores_of(json.loads(line)) for line in results.read_bytes().splitlines()]


def megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status")
    if status.exists():
        return int(status.read_text().split("VmRSS:")[1].split()[0]) / 1024
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)])) / 1024


def request(text: str) -> bytes:
    body = json.dumps({"inputs": text}).encode()
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def whole_body(received: bytes) -> bytes | None:
    head, gap, body = received.partition(b"\r\n\r\n")
    length = head.partition(b"content-length: ")[2].partition(b"\r\n")[0]
    return body if gap and len(body) == int(length) else None


def load(options: argparse.Namespace, texts: list[str], port: int, process: int) -> Load:
    result, selector = Load(), selectors.DefaultSelector()
    requests = itertools.cycle(enumerate(map(request, texts)))

    def send(connection: socket.socket, client: Client) -> None:
        client.text, message = next(requests)
        client.sent, client.received = time.perf_counter(), b""
        connection.sendall(message)
        result.sent += 1

    start, processor_start = time.perf_counter(), time.process_time()
    for _ in range(options.clients):
        connection, client = socket.create_connection(("127.0.0.1", port)), Client()
        selector.register(connection, selectors.EVENT_READ, (connection, client))
        send(connection, client)
    while selector.get_map() and (ready := selector.select(PATIENCE)):
        for key, _ in ready:
            connection, client = key.data
            part, now = connection.recv(1 << 16), time.perf_counter()
            client.received += part
            body = whole_body(client.received)
            if part and body is None:
                continue
            if body and client.received.startswith(b"HTTP/1.1 200"):
                result.latencies.append(now - client.sent)
                result.answers[client.text, body] += 1
            if part and now - start < options.seconds:
                send(connection, client)
            else:
                selector.unregister(connection)
                connection.close()
        result.seconds = time.perf_counter() - start
        if result.seconds > (len(result.megabytes) + 1) * options.seconds / MEMORY_SAMPLES:
            result.megabytes.append(megabytes(process))
    result.processor_seconds = time.process_time() - processor_start
    return result


def serve(options: argparse.Namespace, texts: list[str]) -> Load:
    command = [options.binary, "serve", options.model, "--port", "0", "--json"]
    command += ["--device", options.device]
    keyless = {name: it for name, it in os.environ.items() if name != "WGPU_ATTN_API_KEY"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=keyless) as server:
        try:
            assert server.stdout
            return load(options, texts, json.loads(server.stdout.readline())["port"], server.pid)
        finally:
            server.terminate()


def difference(body: bytes, expected: list[float]) -> float:
    """The largest of any score's, relative to a number that is past 1."""
    entries = sorted(json.loads(body), key=lambda entry: entry["label"])
    if len(entries) != len(expected):
        return math.inf
    pairs = zip(entries, expected, strict=True)
    return max(abs(entry["score"] - score) / max(1, abs(score)) for entry, score in pairs)


def main() -> int:
    options = parse()
    with options.data.open(newline="", encoding="utf-8-sig") as file:
        distinct = [row[options.column] for row in csv.DictReader(file)]
    texts = list(itertools.islice(itertools.cycle(distinct), options.rows))
    before, expected = predict(options, texts)
    result = serve(options, texts)
    after, _ = predict(options, texts)

    answered, rate = len(result.latencies), len(result.latencies) / result.seconds
    percentiles = statistics.quantiles(result.latencies, n=100)
    largest = max(difference(body, expected[text]) for text, body in result.answers)
    rows = {
        "`predict`": f"{before:,.0f} texts a second before, and {after:,.0f} after",
        "`serve`": f"{rate:,.0f} a second, {rate / max(before, after):.0%} of that",
        "Latency": f"median {1000 * percentiles[49]:.1f} ms, 99 % {1000 * percentiles[98]:.1f} ms",
        "Answers": f"{answered:,}, with {result.sent - answered} lost or refused",
        "Largest difference from `predict`": f"{largest:.1e}",
        "The server's memory": ", ".join(f"{it:.1f}" for it in result.megabytes) + " MiB",
        "The clients' own work": f"{result.processor_seconds / result.seconds:.0%} of a core",
    }
    print(f"| {options.clients} clients for {result.seconds:.0f} s | |\n|---|---|")
    for name, figure in rows.items():
        print(f"| {name} | {figure} |")
    return int(answered != result.sent or largest > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
