"""Varies the tokenizer files of the tiny checkpoints, and writes what transformers makes of each.

Needs torch and transformers, and no network.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

PROJECT = Path(__file__).resolve().parent.parent
CASES = PROJECT / "tests/inputs/tokenizers/cases.jsonl"
SETTINGS, DEFINITION = "tokenizer_config.json", "tokenizer.json"
SPECIAL, ADDED = "special_tokens_map.json", "added_tokens.json"
BERT, DISTILBERT, ROBERTA, XLM = (
    f"tests/fixtures/pretrained/{it}" for it in ("bert", "distilbert", "roberta", "xlm-roberta")
)
MPNET, MODERNBERT = "tests/fixtures/pretrained/mpnet", "tests/fixtures/pretrained/modernbert"
# It has only a `vocab.txt`, and a row to spare.
SPARE = "tests/inputs/tokenizers/added-tokens"
LONG = "the card is hot, the tea is very cold, this kettle is late, is the pot very hot?"
EXAMPLES = [
    ["The Café is  HOT", ""],
    ["this teapot, TEAPOT is", ""],
    ["雨傘 [MASK] is [mask]", ""],
    ["a <mask> is<pad>", ""],
    [LONG, ""],
    ["hot tea", "the card"],
    [LONG, "is the tea very hot or cold, the kettle is very cold"],
]

Json = dict[str, Any]


def token(content: str, **flags: object) -> Json:
    usual = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return {"content": content, **usual, **flags}


def case(base: str, files: Json | None = None, without: str = "", **settings: object) -> Json:
    """The keys of `files` replace those in the base's, after the file `without` is deleted."""
    changes = {SETTINGS: settings} if settings else {}
    return {"base": base, "without": without, "changes": changes | (files or {})}


def cases() -> Iterator[Json]:
    plain: Json = {"tokenizer_class": "PreTrainedTokenizerFast"}
    cased = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": False}
    uncommon = {DEFINITION: {"normalizer": cased | {"strip_accents": False, "lowercase": False}}}
    from_left = {"direction": "Left", "max_length": 8, "strategy": "OnlyFirst", "stride": 0}

    for base in (BERT, DISTILBERT, ROBERTA, XLM):
        yield case(base, without=SETTINGS)
        yield case(base, truncation_side="left")
        yield case(base, split_special_tokens=True)
        yield case(base, added_tokens_decoder={"9": token("i")})

    # Settings against the definition.
    yield case(BERT, do_lower_case=False)
    yield case(BERT, do_lower_case=False, **plain)
    yield case(BERT, strip_accents=False)
    yield case(BERT, tokenize_chinese_chars=False)
    yield case(BERT, never_split=["teapot,"], do_basic_tokenize=False)
    yield case(BERT, uncommon)
    yield case(BERT, uncommon, tokenizer_class="TokenizersBackend")
    yield case(BERT, {DEFINITION: {"truncation": from_left}})
    yield case(BERT, {DEFINITION: {"truncation": from_left}}, truncation_side="right")
    yield case(BERT, {DEFINITION: {"post_processor": None, "pre_tokenizer": None}})
    yield case(BERT, without=SETTINGS, max_len=9)
    yield case(ROBERTA, add_prefix_space=True)
    yield case(ROBERTA, add_prefix_space=True, **plain)
    yield case(ROBERTA, do_lower_case=True, add_bos_token=False, add_eos_token=False)
    yield case(XLM, {DEFINITION: {"normalizer": {"type": "Lowercase"}}})
    yield case(XLM, {DEFINITION: {"normalizer": {"type": "Lowercase"}}}, **plain)

    yield case(MPNET, without=SETTINGS)
    yield case(MPNET, do_lower_case=False, cls_token="<mask>")
    yield case(MODERNBERT, add_prefix_space=True, tokenizer_class="BertTokenizer")

    # Token types.
    yield case(BERT, model_input_names=["input_ids", "attention_mask"])
    yield case(BERT, model_input_names=["input_ids", "token_type_ids"], **plain)
    yield case(BERT, tokenizer_class="ElectraTokenizer")
    yield case(BERT, tokenizer_class="DistilBertTokenizerFast")
    yield case(BERT, {"config.json": {"tokenizer_class": "DistilBertTokenizer"}}, without=SETTINGS)

    # Special tokens.
    yield case(BERT, cls_token="[MASK]", sep_token="[PAD]", unk_token="?")
    yield case(BERT, {SPECIAL: {"cls_token": token("[MASK]")}})
    yield case(BERT, {SPECIAL: {"cls_token": "[MASK]"}}, added_tokens_decoder={})
    yield case(DISTILBERT, mask_token=None)
    yield case(DISTILBERT, mask_token=token("[MASK]", normalized=True, __type="AddedToken"))
    yield case(ROBERTA, cls_token="<mask>", eos_token="<unk>")
    yield case(ROBERTA, added_tokens_decoder={"4": token("<mask>", lstrip=True, rstrip=True)})
    yield case(XLM, cls_token="<mask>", eos_token="<unk>")
    yield case(SPARE, without=ADDED, additional_special_tokens=["teapot"])
    yield case(SPARE, without=ADDED, extra_special_tokens=["teapot"])
    yield case(SPARE, without=ADDED, extra_special_tokens={"pot": "teapot"})
    yield case(SPARE, without=ADDED, pot_token="teapot")
    yield case(SPARE, {SPECIAL: {"additional_special_tokens": ["teapot"]}}, without=ADDED)
    yield case(SPARE, {SPECIAL: {"extra_special_tokens": ["is"]}}, extra_special_tokens=["teapot"])

    # Added tokens.
    yield case(SPARE)
    yield case(SPARE, split_special_tokens=True)
    yield case(SPARE, additional_special_tokens=["teapot"])
    yield case(SPARE, {SPECIAL: {"additional_special_tokens": ["teapot"]}})
    yield case(SPARE, added_tokens_decoder={})
    yield case(SPARE, added_tokens_decoder={"40": token("TEAPOT")})
    yield case(SPARE, added_tokens_decoder={"8": token("is", single_word=True, normalized=True)})
    in_definition = {DEFINITION: {"added_tokens": [token("is", id=6)]}}
    yield case(BERT, in_definition)
    yield case(BERT, in_definition, added_tokens_decoder={})
    yield case(BERT, in_definition, added_tokens_decoder={}, **plain)


def lay_out(case: Json, folder: Path) -> None:
    shutil.copytree(PROJECT / case["base"], folder, dirs_exist_ok=True)
    if case["without"]:
        (folder / case["without"]).unlink()
    for name, changes in case["changes"].items():
        path = folder / name
        content = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(content | changes))


def results(folder: Path) -> Json:
    """Each example's ids, and its first label's probability, which also shows the token types."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSequenceClassification.from_pretrained(folder).double()
    counts_from_padding = model.config.model_type.endswith(("roberta", "mpnet"))
    positions = model.config.max_position_embeddings - 2 * counts_from_padding
    limit = min(tokenizer.model_max_length, positions)
    ids, probabilities = [], []
    for example in EXAMPLES:
        tokens = tokenizer(*example, truncation=True, max_length=limit, return_tensors="pt")
        ids.append(tokens.input_ids[0].tolist())
        probabilities.append(round(model(**tokens).logits.softmax(1)[0, 0].item(), 7))
    return {"ids": ids, "probabilities": probabilities}


def main() -> None:
    torch.set_grad_enabled(False)
    lines: list[object] = [EXAMPLES]
    for it in cases():
        with tempfile.TemporaryDirectory() as folder:
            lay_out(it, Path(folder))
            lines.append(it | results(Path(folder)))
    text = (json.dumps(it, ensure_ascii=False, separators=(",", ":")) for it in lines)
    CASES.write_text("".join(f"{it}\n" for it in text), encoding="utf-8")


if __name__ == "__main__":
    main()
