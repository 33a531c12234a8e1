"""Models with seeded random weights, laid out as exporters write them.

models.py gate|cnn|encoder|resnet50|deep FILE [LAYERS]
"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    def __init__(self):
        self.nodes, self.constants, self.random = [], [], np.random.default_rng(0)

    def __call__(self, op_type, *inputs, **attributes):
        name = f"/{op_type}_{len(self.nodes)}"
        names = [own if isinstance(own, str) else self.constant(own) for own in inputs]
        self.nodes.append(helper.make_node(op_type, names, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def constant(self, value):
        array, name = np.asarray(value), f"constant.{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(array.astype(np.float32 if array.dtype.kind == "f" else np.int64), name)
        )
        return name

    def normal(self, *shape, scale=0.1, mean=0.0):
        return self.random.standard_normal(shape, np.float32) * scale + mean

    def model(self, inputs, result, shape):
        self.nodes[-1].output[0] = result
        inputs = [helper.make_tensor_value_info(*own) for own in inputs]
        outputs = [helper.make_tensor_value_info(result, TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self.nodes, "main", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)


def residual_network(stages, width, side, classes):
    add = Builder()

    def layer(x, inner, outer, size, stride=1):
        weight = add.normal(outer, inner, size, size, scale=(inner * size * size) ** -0.5)
        x = add("Conv", x, weight, strides=[stride] * 2, pads=[size // 2] * 4)
        gamma, variance = add.normal(outer, mean=1), add.normal(outer) ** 2 + 0.8
        return add("BatchNormalization", x, gamma, add.normal(outer), add.normal(outer), variance)

    x = add("Relu", layer("image", 3, width, 7, 2))
    x, inner = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), width
    for stage, blocks in enumerate(stages):
        for block in range(blocks):
            narrow, stride = width << stage, 2 if stage and not block else 1
            y = add("Relu", layer(x, inner, narrow, 1))
            y = layer(add("Relu", layer(y, narrow, narrow, 3, stride)), narrow, 4 * narrow, 1)
            x, inner = add("Relu", add("Add", y, x if block else layer(x, inner, 4 * narrow, 1, stride))), 4 * narrow
    pooled = add("Flatten", add("GlobalAveragePool", x))
    add("Gemm", pooled, add.normal(classes, inner, scale=inner**-0.5), add.normal(classes), transB=1)
    return add.model([("image", TensorProto.FLOAT, ["batch", 3, side, side])], "logits", ["batch", classes])


def encoder(layers, width=32, heads=4):
    add = Builder()

    def linear(x, inner, outer):
        return add("Add", add.normal(outer), add("MatMul", x, add.normal(inner, outer, scale=inner**-0.5)))

    def norm(x):
        centred = add("Sub", x, add("ReduceMean", x, axes=[-1]))
        spread = add("Sqrt", add("Add", add("ReduceMean", add("Pow", centred, 2.0), axes=[-1]), 1e-12))
        return add("Add", add("Mul", add("Div", centred, spread), add.normal(width, mean=1)), add.normal(width))

    def size(x, axis):
        return add("Unsqueeze", add("Gather", add("Shape", x), axis), [0])

    def reshaped(x, *last):
        return add("Reshape", x, add("Concat", size(x, 0), size(x, 1), last, axis=0))

    def by_head(x, order):
        return add("Transpose", reshaped(linear(x, width, width), heads, width // heads), perm=order)

    places = add("Gather", add.normal(64, width), add("Slice", [range(64)], [0], size("ids", 1), [1]))
    x = norm(add("Add", add("Gather", add.normal(100, width), "ids"), places))
    mask = add("Cast", add("Unsqueeze", "mask", [1, 2]), to=TensorProto.FLOAT)
    mask = add("Mul", add("Sub", 1.0, mask), np.finfo(np.float32).min)
    for _ in range(layers):
        scores = add("MatMul", by_head(x, [0, 2, 1, 3]), by_head(x, [0, 2, 3, 1]))
        shares = add("Softmax", add("Add", add("Div", scores, (width / heads) ** 0.5), mask), axis=-1)
        mixed = add("Transpose", add("MatMul", shares, by_head(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = norm(add("Add", linear(reshaped(mixed, width), width, width), x))
        wide = linear(x, width, 2 * width)
        active = add("Mul", add("Mul", wide, add("Add", add("Erf", add("Div", wide, 2**0.5)), 1.0)), 0.5)
        x = norm(add("Add", linear(active, 2 * width, width), x))
    inputs = [(name, TensorProto.INT64, ["batch", "sequence"]) for name in ("ids", "mask")]
    return add.model(inputs, "hidden", ["batch", "sequence", width])


def gate():
    add = Builder()
    add("Softmax", add("Mul", add("Sigmoid", add("Add", "x", add.normal(24))), "x"))
    return add.model([("x", TensorProto.FLOAT, ["rows", 24])], "y", ["rows", 24])


MODELS = {
    "gate": gate,
    "cnn": lambda: residual_network([1, 1], 8, 32, 10),
    "resnet50": lambda: residual_network([3, 4, 6, 3], 64, 224, 1000),
    "encoder": lambda: encoder(1),
    "deep": lambda layers: encoder(int(layers)),
}
onnx.save(MODELS[sys.argv[1]](*sys.argv[3:]), sys.argv[2])
