"""Texts: the defaults against TF-IDF of words and characters under a linear SVM."""

import csv
import time
from pathlib import Path

from common import Row, Score, ours
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC


def read(path: Path) -> tuple[list[str], list[str]]:
    """The first column is the text, and the second its label."""
    csv.field_size_limit(1 << 26)
    with path.open(encoding="utf-8", newline="") as file:
        _, *records = csv.reader(file)
    return [it[0] for it in records], [it[1] for it in records]


def baseline(train: Path, test: Path) -> Score:
    start = time.perf_counter()
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, characters), LinearSVC()).fit(*read(train))
    seconds = time.perf_counter() - start
    return Score(100 * model.score(*read(test)), seconds)


def row(binary: Path, folder: Path) -> Row:
    train, test = folder / "train.csv", folder / "test.csv"
    return Row(folder.name, ours(binary, train, test), baseline(train, test))
