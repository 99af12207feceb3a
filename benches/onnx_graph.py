"""MiniLM for ONNX Runtime, in the fused operators that its transformer optimiser gives a BERT.

They are written directly, which needs neither PyTorch nor an export, and runs as fast.
The texts of a batch have one length, so there is no mask.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.numpy import load_file
from timing import Json

FUSED = "com.microsoft"
# The mean of the tokens outweighs the first one by this much.
MEAN_GAIN = 256


class Graph:
    def __init__(self, weights: Path, sizes: Json) -> None:
        self.weights, self.sizes = load_file(weights), sizes
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: NDArray[np.generic]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, order="C"), name))
        return name

    def node(self, op: str, *inputs: str, domain: str = "", **attributes: Json) -> str:
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, domain=domain, **attributes))
        return name

    def stored(self, layer: str, kind: str = "weight") -> str:
        return self.constant(self.weights[f"{layer}.{kind}"])

    def joined(self, layers: list[str], kind: str) -> str:
        return self.constant(np.concatenate([self.weights[f"{it}.{kind}"] for it in layers]).T)

    def product(self, x: str, layer: str) -> str:
        return self.node("MatMul", x, self.joined([layer], "weight"))

    def linear(self, x: str, layer: str) -> str:
        return self.node("Add", self.product(x, layer), self.stored(layer, "bias"))

    def add_and_norm(self, x: str, layer: str, residual: str, norm: str) -> str:
        """`norm(layer(x) + residual)`"""
        inputs = [self.product(x, layer), residual, self.stored(norm), self.stored(norm, "bias")]
        inputs.append(self.stored(layer, "bias"))
        epsilon = self.sizes["epsilon"]
        return self.node("SkipLayerNormalization", *inputs, domain=FUSED, epsilon=epsilon)

    def embeddings(self) -> str:
        tables = [self.stored(f"embeddings.{it}") for it in ("tokens", "positions", "types")]
        norm = [self.stored("embeddings.norm", kind) for kind in ("weight", "bias")]
        inputs = ["ids", "types", *tables, *norm]
        epsilon = self.sizes["epsilon"]
        x = self.node("EmbedLayerNormalization", *inputs, domain=FUSED, epsilon=epsilon)
        self.nodes[-1].output.append("unused_lengths")
        return x

    def layer(self, x: str, name: str) -> str:
        first, second = f"{name}.attention", f"{name}.feed_forward"
        projections = [f"{first}.{it}" for it in ("query", "key", "value")]
        joined = [self.joined(projections, kind) for kind in ("weight", "bias")]
        mixed = self.node("Attention", x, *joined, domain=FUSED, num_heads=self.sizes["heads"])
        x = self.add_and_norm(mixed, f"{first}.output", x, f"{first}_norm")
        up = [self.product(x, f"{second}.up"), self.stored(f"{second}.up", "bias")]
        inner = self.node("BiasGelu", *up, domain=FUSED)
        return self.add_and_norm(inner, f"{second}.down", x, f"{second}_norm")

    def head(self, x: str) -> str:
        mean = self.node("ReduceMean", x, axes=[1], keepdims=0)
        first = self.node("Gather", x, self.constant(np.array(0)), axis=1)
        first = self.node("Div", first, self.constant(np.array(MEAN_GAIN, np.float32)))
        ones = self.constant(np.ones(self.sizes["dim"], np.float32))
        epsilon = self.sizes["epsilon"] / MEAN_GAIN**2
        x = self.node("LayerNormalization", self.node("Add", mean, first), ones, epsilon=epsilon)
        logits = self.linear(self.node("Tanh", self.linear(x, "pooler")), "classifier")
        return self.node("LogSoftmax", logits)

    def model(self) -> onnx.ModelProto:
        x = self.embeddings()
        for index in range(self.sizes["layers"]):
            x = self.layer(x, f"layers.{index}")
        output = helper.make_tensor_value_info(self.head(x), TensorProto.FLOAT, ["texts", None])
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT32, ["texts", "tokens"])
            for name in ("ids", "types")
        ]
        graph = helper.make_graph(self.nodes, "classifier", inputs, [output], self.constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9)


def write(path: Path, weights: Path, sizes: Json, in_int8: bool) -> None:
    model = Graph(weights, sizes).model()
    if not in_int8:
        return onnx.save(model, path)
    quantize_dynamic(
        model,
        path,
        op_types_to_quantize=["MatMul", "Attention"],
        weight_type=QuantType.QInt8,
        extra_options={"DefaultTensorType": TensorProto.FLOAT},
    )
