"""ONNX Runtime as a peer of MiniLM, with the Rust `tokenizers` and batches that need no padding."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx_graph
import onnxruntime
import tokenizers
from numpy.typing import NDArray
from predicting import Case, serve
from safetensors.numpy import load_file

# Larger batches leave the cache, and smaller ones read the weights more often.
BATCH_TOKENS = 384
# Each thread runs batches of its own, instead of all sharing each operator.
SIDE_BY_SIDE = "a batch a thread"


class OnnxRuntime:
    def __init__(self, case: Case) -> None:
        self.case, path = case, case.folder / "model.onnx"
        if not path.exists():
            weights, sizes = case.folder / "inputs.safetensors", case.details["architecture"]
            onnx_graph.write(path, weights, sizes, case.work["int8"])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1 if case.way == SIDE_BY_SIDE else case.threads
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.pool = ThreadPoolExecutor(case.threads) if case.way == SIDE_BY_SIDE else None
        os.environ["RAYON_NUM_THREADS"] = str(case.threads)
        self.tokenizer = tokenizers.Tokenizer.from_file(str(case.folder / "model/tokenizer.json"))

    def predict(self, texts: list[str]) -> NDArray[np.float32]:
        """The log-probabilities."""
        encoded = [it.ids for it in self.tokenizer.encode_batch_fast(texts)]
        by_length = defaultdict(list)
        for row, ids in enumerate(encoded):
            by_length[len(ids)].append(row)
        batches = []
        for length, rows in sorted(by_length.items(), reverse=True):
            size = max(BATCH_TOKENS // length, 1)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]

        def run(rows: list[int]) -> NDArray[np.float32]:
            ids = np.array([encoded[row] for row in rows], np.int32)
            return self.session.run(None, {"ids": ids, "types": np.zeros_like(ids)})[0]

        outputs = self.pool.map(run, batches) if self.pool else map(run, batches)
        return np.concatenate(list(outputs))[np.concatenate(batches).argsort()]

    def errors(self) -> dict[str, list[float]]:
        expected = load_file(self.case.folder / "results.safetensors")["output"]
        difference = np.abs(self.predict(self.case.checked) - expected)
        return {"output": [float(difference.max()), float(np.abs(expected).max())]}


def ways(case: Case) -> list[str]:
    return [SIDE_BY_SIDE, ""] if case.can_be_shared() else [""]


if __name__ == "__main__":
    serve(f"{onnxruntime.__version__}, with tokenizers {tokenizers.__version__}", ways, OnnxRuntime)
