"""Writes a tiny random classifier of each family, and what transformers computes with it.

Needs torch and transformers, and no network. The results are computed in f64 and stored as f32.
"""

import json
import re
import string
from pathlib import Path

import torch
import transformers
from fixtures.fixture import Fixture
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "pretrained"
LONGEST = 24
# Past the distance from which MPNet's bias stays the same.
LONGEST_OF_MPNET = 100
TEXTS = [
    "The card is late",
    "where is the Café?",
    "no",
    "",
    "a text that runs on, far past the last position that there is, is cut at the end " * 2,
    "in  2 days",
    "[PAD] or <pad> in 日本",
]
# The second is cut, on both sides, and the last two lack a text.
PAIRS = [(TEXTS[0], TEXTS[2]), (TEXTS[4], TEXTS[1]), (TEXTS[2], ""), ("", TEXTS[2])]
CLASSES = [0, 1, 2, 0, 1, 2, 0]
# The last text is only predicted, as transformers gives the padding token no gradient.
BATCHES = [[0, 1, 2, 3], [4, 5], [5, 1, 4, 0]]
SETTINGS = {"learning_rate": 1e-3, "weight_decay": 0.1, "clip": 1.0, "label_smoothing": 0.1}
SEEDS = {"bert": 6, "distilbert": 1, "roberta": 2, "xlm-roberta": 3}
SEEDS |= {"mpnet": 3, "modernbert": 3, "modernbert-biased": 12}
CHARACTERS = string.ascii_lowercase + string.digits + ",?"


def numbered(pieces: list[str]) -> dict[str, int]:
    return {piece: number for number, piece in enumerate(pieces)}


def make_tokenizer(family: str) -> transformers.PreTrainedTokenizerBase:
    marks = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family in ("roberta", "modernbert"):
        merges = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("i", "s"), ("Ġ", "is")]
        pieces = [*marks, *sorted(ByteLevel.alphabet()), *map("".join, merges)]
        return transformers.RobertaTokenizer(vocab=numbered(pieces), merges=merges)
    if family == "xlm-roberta":
        pieces = [*marks, "▁", "▁the", "▁is", "▁card", *CHARACTERS]
        return transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])
    pieces = ["the", "is", "card", *CHARACTERS, *(f"##{it}" for it in CHARACTERS)]
    if family == "mpnet":
        return transformers.MPNetTokenizer(vocab=numbered([*marks, "[UNK]", *pieces]))
    marks = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    return transformers.BertTokenizer(vocab=numbered(marks + pieces))


def own_settings(case: str) -> dict[str, object]:
    """Each has no dropout, and where it can an ε that is large enough to matter."""
    if case == "distilbert":
        rates = ["dropout", "attention_dropout", "seq_classif_dropout"]
        return {"hidden_dim": 23, **dict.fromkeys(rates, 0.0)}
    if not case.startswith("modernbert"):
        rates = ["hidden_dropout_prob", "attention_probs_dropout_prob"]
        return {"intermediate_size": 23, "layer_norm_eps": 0.01, **dict.fromkeys(rates, 0.0)}
    marks = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
    # A head has an even width, and the texts are longer than the window.
    own = {"hidden_size": 18, "intermediate_size": 23, "norm_eps": 0.01, "local_attention": 6}
    own |= {"pad_token_id": 1, "global_rope_theta": 50.0, "local_rope_theta": 7.0, **marks}
    if case == "modernbert":
        layers = {"num_hidden_layers": 3, "global_attn_every_n_layers": 2}
        return {**own, **layers, "classifier_pooling": "mean"}
    biases = dict.fromkeys(["norm_bias", "attention_bias", "mlp_bias", "classifier_bias"], True)
    return {**own, **biases, "pad_token_id": 0, "hidden_activation": "silu"}


def make_model(case: str, vocabulary: int, longest: int) -> transformers.PreTrainedModel:
    usual = {
        "vocab_size": vocabulary,
        "hidden_size": 15,
        "num_attention_heads": 3,
        "num_hidden_layers": 2,
        "max_position_embeddings": longest + 2 * case.endswith(("roberta", "mpnet")),
        "id2label": {0: "shipping", 1: "billing", 2: "account"},
    }
    family = case.removesuffix("-biased")
    config = transformers.AutoConfig.for_model(family, **usual | own_settings(case))
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    for name, parameter in model.named_parameters():
        is_gain = name.lower().endswith("norm.weight")
        torch.nn.init.normal_(parameter, mean=float(is_gain), std=0.3)
    return model


def write_checkpoint(family: str, folder: Path) -> None:
    """Each family also stands for one way in which real checkpoints differ."""
    tokenizer = make_tokenizer(family)
    tokenizer.model_max_length = LONGEST_OF_MPNET if family == "mpnet" else LONGEST
    if family.startswith("modernbert"):
        tokenizer.init_kwargs["model_input_names"] = ["input_ids", "attention_mask"]
    if family == "bert":
        tokenizer.backend_tokenizer.enable_padding(length=8)
        tokenizer.backend_tokenizer.enable_truncation(8)
    tokenizer.save_pretrained(folder)
    definition = folder / "tokenizer.json"
    definition.write_text(json.dumps(json.loads(definition.read_text())))
    dtype = {"distilbert": torch.bfloat16, "roberta": torch.float16}.get(family, torch.float32)
    model = make_model(family, len(tokenizer), tokenizer.model_max_length).to(dtype)
    model.save_pretrained(folder, max_shard_size="25KB" if family == "modernbert" else "1GB")
    if family == "bert":
        weights = {
            name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): it.clone()
            for name, it in load_file(folder / "model.safetensors").items()
        }
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
    if family == "distilbert":
        definition.unlink()
        pieces = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
        (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in pieces))


def check_conditioning(optimiser: torch.optim.AdamW) -> None:
    """Adam divides a gradient by its size plus 1e-8. Near that, f32's rounding decides the step."""
    for state in optimiser.state.values():
        sizes = (state["exp_avg_sq"] / (1 - 0.999 ** state["step"])).sqrt()
        # The smaller ones are those whose true value is 0.
        if ((sizes > 1e-12) & (sizes < 5e-7)).any():
            raise ValueError("a gradient nearly cancels; choose another seed")


def compute(folder: Path) -> Fixture:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).double()
    # The tests know a key's and a query's bias by BERT's names.
    parameters = {
        re.sub(r"\bk(_lin)?\b", "key", re.sub(r"\bq(_lin)?\b", "query", name)): it
        for name, it in model.named_parameters()
    }

    def logits(texts: list[str]) -> Tensor:
        return model(**tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits

    fixture = Fixture()
    fixture.metadata["texts"] = "\n".join(TEXTS)
    fixture.put("labels", CLASSES)
    fixture.put("logits", logits(TEXTS))
    fixture.metadata["pairs"] = "\n".join(map("\t".join, PAIRS))
    pairs = [tokenizer(*it, truncation=True, return_tensors="pt") for it in PAIRS]
    fixture.put("pair_logits", torch.cat([model(**it).logits for it in pairs]))
    for name, value in SETTINGS.items():
        fixture.put(name, value)
    optimiser = torch.optim.AdamW(
        model.parameters(), SETTINGS["learning_rate"], weight_decay=SETTINGS["weight_decay"]
    )
    for step, rows in enumerate(BATCHES):
        fixture.put(f"batches/{step}", rows)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            logits([TEXTS[row] for row in rows]),
            torch.tensor([CLASSES[row] for row in rows]),
            label_smoothing=SETTINGS["label_smoothing"],
        ).backward()
        if step == 0:
            fixture.put_gradients("gradients", parameters)
        torch.nn.utils.clip_grad_norm_(model.parameters(), SETTINGS["clip"])
        optimiser.step()
        check_conditioning(optimiser)
    fixture.put_all("trained_parameters", parameters)
    fixture.put("trained_logits", logits(TEXTS))
    return fixture


def main() -> None:
    for family, seed in SEEDS.items():
        torch.manual_seed(seed)
        write_checkpoint(family, FOLDER / family)
        compute(FOLDER / family).save(FOLDER / f"{family}.safetensors")


if __name__ == "__main__":
    main()
