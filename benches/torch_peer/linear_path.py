"""The text model's linear path. Each distinct word is hashed once, and tensors count the grams."""

from base64 import b64decode
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def linear_path(table: Tensor, listing: str) -> Callable[[list[str]], Tensor]:
    from xxhash import xxh3_64_digest as digest

    hashes = b64decode(listing)
    rows = {hashes[8 * row : 8 * row + 8]: row for row in range(len(table))}

    def summed(bags: list[list[int]]) -> Tensor:
        """Each bag's rows, weighted by (1 + ln uses) / sqrt(all uses)."""
        sizes = torch.tensor([len(bag) for bag in bags], device=table.device)
        ids = torch.from_numpy(np.concatenate(bags).astype(np.int64)).to(table.device)
        keys, uses = (torch.repeat_interleave(sizes) * len(table) + ids).unique(return_counts=True)
        owners = keys // len(table)
        offsets = torch.searchsorted(owners, torch.arange(len(bags), device=table.device))
        weights = (1 + uses.log()) * sizes.rsqrt()[owners]
        return F.embedding_bag(
            keys % len(table), table, offsets, mode="sum", per_sample_weights=weights
        )

    def scores(texts: list[str]) -> Tensor:
        @cache
        def grams(word: str) -> tuple[bytes, list[int]]:
            marked = f" {word} "
            runs = (marked[at : at + n] for n in range(2, 6) for at in range(len(marked) - n + 1))
            known = [rows[it] for it in map(digest, map(str.encode, runs)) if it in rows]
            return digest(f"<{word}>".encode()), known

        of_words, of_characters = [], []
        for text in texts:
            found = [grams(word) for word in text.lower().split()]
            words = [word for word, _ in found]
            pairs = [digest(a + b) for a, b in pairwise([digest(b"<>"), *words])]
            of_words.append([rows[it] for it in words + pairs if it in rows])
            of_characters.append([row for _, known in found for row in known])
        return summed(of_words) + summed(of_characters)

    return scores
