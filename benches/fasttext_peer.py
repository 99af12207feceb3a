"""fastText as a peer of the text model: trained on the same rows, with subwords and word bigrams.

It is another model, so it cannot give our results. It is checked against its own matrices instead.
It predicts on one thread, and holds Python's lock meanwhile, so only processes can share the texts.
"""

import csv
import multiprocessing
from importlib import metadata
from typing import Any

import fasttext
import numpy as np
from predicting import Case, serve

# A global, which forked processes share without a copy.
model: Any = None


def likeliest(texts: list[str]) -> list[float]:
    """Each text's largest probability, by the call that `predict` wraps."""
    _, probabilities = model.f.multilinePredict([text + "\n" for text in texts], 1, 0.0, "strict")
    return [it.item() for it in probabilities]


class FastText:
    def __init__(self, case: Case) -> None:
        global model
        self.case, lines = case, case.folder / "queries.txt"
        with (case.folder / "queries.csv").open() as table, lines.open("w") as file:
            for row in csv.DictReader(table):
                print(f"__label__{row['label'].replace(' ', '_')}", row["text"], file=file)
        model = fasttext.train_supervised(
            str(lines), dim=100, minn=3, maxn=6, wordNgrams=2, thread=case.threads, verbose=0
        )
        self.pool = multiprocessing.get_context("fork").Pool(case.threads) if case.way else None

    def predict(self, texts: list[str]) -> list[float]:
        if not self.pool:
            return likeliest(texts)
        size = -(-len(texts) // self.case.threads)
        shares = [texts[start : start + size] for start in range(0, len(texts), size)]
        return [it for share in self.pool.map(likeliest, shares) for it in share]

    def errors(self) -> dict[str, list[float]]:
        vectors = np.array([model.get_sentence_vector(text) for text in self.case.checked])
        odds = np.exp(vectors @ model.get_output_matrix().T)
        # It adds 1e-5 to each probability.
        expected = odds.max(1) / odds.sum(1) + 1e-5
        difference = np.abs(self.predict(self.case.checked) - expected)
        return {"probability": [float(difference.max()), float(expected.max())]}


def ways(case: Case) -> list[str]:
    return [f"{case.threads} processes", ""] if case.can_be_shared() else [""]


if __name__ == "__main__":
    serve(metadata.version("fasttext"), ways, FastText)
