"""Writes tests/fixtures/pretrained/heads.json: what scikit-learn's heads say on the tiny encoders.

Needs torch, transformers and scikit-learn.
"""

import csv
import json
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression, Ridge
from transformers import AutoModel, AutoTokenizer

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "tests" / "fixtures" / "pretrained"


def features(family: str, texts: list[str]) -> torch.Tensor:
    """The pooler's outputs, about 1 long and around their mean, with the input for the bias."""
    model = AutoModel.from_pretrained(FOLDER / family).double()
    tokenizer, rows = AutoTokenizer.from_pretrained(FOLDER / family), []
    for text in texts:
        tokens = model(**tokenizer(text, truncation=True, return_tensors="pt")).last_hidden_state[0]
        rows.append(tokens.mean(0) + tokens[0] / 256)
    width = len(rows[0])
    x = torch.layer_norm(torch.stack(rows), [width], eps=0) / 4
    x = ((x + 1).relu() if family == "distilbert" else x.tanh()) * 4 / width**0.5
    return torch.cat([x - x.mean(0), torch.full((len(texts), 1), 0.5)], 1)


def main() -> None:
    torch.set_grad_enabled(False)
    with (ROOT / "examples" / "tickets.csv").open(newline="") as file:
        tickets = list(csv.DictReader(file))[::5]
    texts, teams = [it["message"] for it in tickets], [it["team"] for it in tickets]
    tags = [[team] + ["urgent"] * (row % 3 == 0) for row, team in enumerate(teams)]
    numbers = torch.tensor([len(it) / 10 for it in texts], dtype=torch.double)
    logistic = LogisticRegression(C=100, fit_intercept=False, tol=1e-10, max_iter=10_000)
    expected = {}
    for family in ["bert", "distilbert"]:
        x = features(family, texts).numpy()
        single = dict(
            zip(sorted(set(teams)), logistic.fit(x, teams).predict_proba(x).T, strict=True)
        )
        multi = {
            tag: logistic.fit(x, [tag in it for it in tags]).predict_proba(x)[:, 1]
            for tag in sorted({*teams, "urgent"})
        }
        ridge = Ridge(alpha=1, fit_intercept=False).fit(x, numbers - numbers.mean())
        values = {"value": ridge.predict(x) + numbers.mean().item()}
        expected[family] = {
            task: {name: column.round(5).tolist() for name, column in columns.items()}
            for task, columns in [("single", single), ("multi", multi), ("regression", values)]
        }
    rows = [
        {"text": text, "single": team, "multi": tag, "regression": number, "source": "one"}
        for text, team, tag, number in zip(texts, teams, tags, numbers.tolist(), strict=True)
    ]
    (FOLDER / "heads.json").write_text(json.dumps({"rows": rows, "expected": expected}) + "\n")


if __name__ == "__main__":
    main()
