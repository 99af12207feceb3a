"""The pretrained encoders: each in plain PyTorch, and any of them as `transformers` has it."""

from importlib.util import find_spec

import torch
from case import Case
from models import Bags, MaxIndex, Model, Text, key_mask, mean
from torch import Tensor
from torch.nn import functional as F

MEAN_GAIN = 256


def summary(x: Tensor, live: Tensor | None, epsilon: float) -> Tensor:
    """What the head of `train --from` reads of a BERT's tokens."""
    return F.layer_norm(
        mean(x, live) + x[:, 0] / MEAN_GAIN, x.shape[2:], eps=epsilon / MEAN_GAIN**2
    )


class Bert(Model):
    def set_up(self) -> None:
        for layer in range(self.sizes["layers"]):
            self.join(f"layers.{layer}.attention", first_only=False)

    def embed(self, bags: Bags) -> Tensor:
        return F.embedding(bags.ids, self.weights["embeddings.tokens.weight"])

    def classify(self, x: Tensor, live: Tensor | None) -> Tensor:
        positions = self.weights["embeddings.positions.weight"][: x.shape[1]]
        x = x + (positions + self.weights["embeddings.types.weight"][0])
        x, mask = self.dropout(self.norm(x, "embeddings.norm")), key_mask(live)
        for layer in range(self.sizes["layers"]):
            first, second = f"layers.{layer}.attention", f"layers.{layer}.feed_forward"
            x = self.norm(x + self.dropout(self.attention(x, first, mask, False)), f"{first}_norm")
            x = self.norm(x + self.dropout(self.feed_forward(x, second)), f"{second}_norm")
        x = self.dropout(summary(x, live, self.sizes["epsilon"]))
        return self.linear(self.linear(x, "pooler").tanh(), "classifier")


class MpNet(Model):
    """With the stock head, which reads the first token."""

    PARTS = ("q", "k", "v", "o")
    FIRST_POSITION = 2

    def set_up(self) -> None:
        self.layers = [f"mpnet.encoder.layer.{it}" for it in range(self.sizes["layers"])]
        for name in self.layers:
            self.join(f"{name}.attention.attn", first_only=name == self.layers[-1])
        # Each side has 16 buckets. Distances below 8 have one each, and 8 to 128 share the rest.
        offsets = distances(512, self.case.device)
        far = 8 + (2 * (offsets.abs().clamp(8).double() / 8).log2() + 1e-9).long().clamp(max=7)
        self.buckets = 16 * (offsets > 0) + offsets.abs().where(offsets.abs() < 8, far)

    def embed(self, bags: Bags) -> Tensor:
        return F.embedding(bags.ids, self.weights["mpnet.embeddings.word_embeddings.weight"])

    def classify(self, x: Tensor, live: Tensor | None) -> Tensor:
        length = x.shape[1]
        positions = self.weights["mpnet.embeddings.position_embeddings.weight"]
        x = x + positions[self.FIRST_POSITION : self.FIRST_POSITION + length]
        x = self.dropout(self.norm(x, "mpnet.embeddings.LayerNorm"))
        table = self.weights["mpnet.encoder.relative_attention_bias.weight"]
        bias = F.embedding(self.buckets[:length, :length], table).permute(2, 0, 1)[None]
        if live is not None:
            bias = bias.where(live[:, None, None], -torch.inf)
        for name in self.layers:
            is_last = name == self.layers[-1]
            mask = bias[:, :, :1] if is_last else bias
            attended = self.attention(x, f"{name}.attention.attn", mask, is_last)
            x = x[:, : attended.shape[1]] + self.dropout(attended)
            x = self.norm(x, f"{name}.attention.LayerNorm")
            inner = F.gelu(self.linear(x, f"{name}.intermediate.dense"))
            x = x + self.dropout(self.linear(inner, f"{name}.output.dense"))
            x = self.norm(x, f"{name}.output.LayerNorm")
        pooled = self.linear(self.dropout(x[:, 0]), "classifier.dense").tanh()
        return self.linear(self.dropout(pooled), "classifier.out_proj")


class ModernBert(Model):
    """On the mean of the tokens. As in ModernBERT-base, there is no dropout."""

    GLOBAL_EVERY = 3
    # How far a local layer sees to each side.
    REACH = 64
    GLOBAL_BASE, LOCAL_BASE = 160_000.0, 10_000.0

    def set_up(self) -> None:
        self.head_width = self.sizes["dim"] // self.sizes["heads"]

    def embed(self, bags: Bags) -> Tensor:
        return F.embedding(bags.ids, self.weights["model.embeddings.tok_embeddings.weight"])

    def rotation(self, base: float, length: int) -> tuple[Tensor, Tensor]:
        """What multiplies a head's two halves, and what multiplies them when they are swapped."""
        columns = torch.arange(0, self.head_width, 2, device=self.case.device)
        positions = torch.arange(length, device=self.case.device)
        angles = positions[:, None] * base ** (-columns / self.head_width)
        return angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)

    def attend(
        self, x: Tensor, name: str, rotation: tuple[Tensor, Tensor], mask: Tensor | None
    ) -> Tensor:
        projected = self.linear(x, f"{name}.Wqkv").unflatten(2, (3, -1, self.head_width))
        both, v = projected.permute(2, 0, 3, 1, 4).split([2, 1])
        q, k = torch.addcmul(both * rotation[0], both.roll(self.head_width // 2, -1), rotation[1])
        mixed = F.scaled_dot_product_attention(q, k, v.squeeze(0), mask)
        return self.linear(mixed.transpose(1, 2).flatten(2), f"{name}.Wo")

    def classify(self, x: Tensor, live: Tensor | None) -> Tensor:
        length = x.shape[1]
        near = everywhere = key_mask(live)
        if length > self.REACH + 1:
            near = distances(length, x.device).abs() <= self.REACH
            near = near if everywhere is None else near & everywhere
        of_global = self.rotation(self.GLOBAL_BASE, length), everywhere
        of_local = self.rotation(self.LOCAL_BASE, length), near
        x = self.norm(x, "model.embeddings.norm")
        for layer in range(self.sizes["layers"]):
            name, kind = (
                f"model.layers.{layer}",
                of_local if layer % self.GLOBAL_EVERY else of_global,
            )
            normed = self.norm(x, f"{name}.attn_norm") if layer else x
            x = x + self.attend(normed, f"{name}.attn", *kind)
            up, gate = self.linear(self.norm(x, f"{name}.mlp_norm"), f"{name}.mlp.Wi").chunk(2, 2)
            x = x + self.linear(F.gelu(up) * gate, f"{name}.mlp.Wo")
        x = F.gelu(self.linear(mean(self.norm(x, "model.final_norm"), live), "head.dense"))
        return self.linear(self.norm(x, "head.norm"), "classifier")


def distances(length: int, device: torch.device) -> Tensor:
    """`[queries, keys]`: the key's position less the query's."""
    positions = torch.arange(length, device=device)
    return positions - positions[:, None]


class Transformers(Model):
    """An encoder as people use it, from the folder that wgpu-attn saved."""

    def set_up(self) -> None:
        from transformers import AutoModelForSequenceClassification

        self.weights.clear()
        self.module = AutoModelForSequenceClassification.from_pretrained(self.case.folder / "model")
        self.module.to(self.case.device).train(self.rate > 0)
        self.weights = self.parameters()

    def parameters(self) -> dict[str, Tensor]:
        return dict(self.module.named_parameters())

    def run(self, ids: Tensor, live: Tensor | None) -> Tensor:
        return self.module(ids, attention_mask=live).logits

    def logits(self, bags: Bags, examples: int, live: Tensor | None) -> Tensor:
        return self.run(bags.ids.view(examples, -1), live)


class TransformersBert(Transformers):
    """It takes the mean itself, which is quicker than the layer that the folder has for that."""

    # Parts of its names, and ours for them. The order matters.
    RENAMED = (
        ("bert.", ""),
        ("encoder.layer", "layers"),
        ("word_embeddings", "tokens"),
        ("position_embeddings", "positions"),
        ("token_type_embeddings", "types"),
        ("embeddings.LayerNorm", "embeddings.norm"),
        ("attention.self", "attention"),
        ("attention.output.dense", "attention.output"),
        ("attention.output.LayerNorm", "attention_norm"),
        ("intermediate.dense", "feed_forward.up"),
        ("output.dense", "feed_forward.down"),
        ("output.LayerNorm", "feed_forward_norm"),
        ("pooler.dense", "pooler"),
    )

    def parameters(self) -> dict[str, Tensor]:
        del self.module.bert.encoder.layer[-1]
        renamed = {}
        for name, weight in self.module.named_parameters():
            for theirs, ours in self.RENAMED:
                name = name.replace(theirs, ours)
            renamed[name] = weight
        return renamed

    def run(self, ids: Tensor, live: Tensor | None) -> Tensor:
        x = self.module.bert(ids, attention_mask=live).last_hidden_state
        x = self.dropout(summary(x, live, self.sizes["epsilon"]))
        return self.module.classifier(self.module.bert.pooler(x[:, None]))


def build(case: Case, has_dropout: bool) -> Model:
    kinds: dict[str, type[Model]] = {"max-index": MaxIndex, "text": Text}
    if case.best or not find_spec("transformers"):
        kinds |= {"minilm": Bert, "modernbert": ModernBert, "mpnet": MpNet}
    else:
        kinds |= {"minilm": TransformersBert, "modernbert": Transformers, "mpnet": Transformers}
    return kinds[case.work.get("model", "max-index")](case, has_dropout)
