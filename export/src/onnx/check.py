"""Has onnx judge a model. It passes over a node that it does not know, so it is first given the operator's schema."""

from __future__ import annotations

import json
import sys
from typing import Any

import onnx
from onnx.defs import OpSchema


def parameter(tensor: dict[str, Any]) -> Any:
    options = OpSchema.FormalParameterOption
    option = options.Optional if tensor["optional"] else options.Single
    return OpSchema.FormalParameter(tensor["name"], f"Type_{tensor['variable']}", param_option=option)


def register(schema: dict[str, Any], model: Any) -> None:
    spell = onnx.TensorProto.DataType.Name
    allowed = {
        f"Type_{tensor['variable']}": {f"tensor({spell(own).lower()})" for own in tensor["dtypes"]}
        for tensor in schema["inputs"] + schema["outputs"]
    }
    # The plugin takes a number in any of three forms, and a schema names one.
    nodes = [node for node in model.graph.node if node.op_type == schema["type"]]
    forms = {own.name: own.type for node in nodes for own in node.attribute}
    kinds = {onnx.AttributeProto.INT: OpSchema.AttrType.INT, onnx.AttributeProto.FLOATS: OpSchema.AttrType.FLOATS}
    attributes = [
        OpSchema.Attribute(name, kinds.get(forms.get(name), OpSchema.AttrType.FLOAT), required=False)
        for name in schema["attrs"]
    ]
    onnx.defs.register_schema(
        OpSchema(
            schema["type"],
            schema["domain"],
            schema["version"],
            inputs=[parameter(tensor) for tensor in schema["inputs"]],
            outputs=[parameter(tensor) for tensor in schema["outputs"]],
            type_constraints=[(variable, sorted(types), "") for variable, types in allowed.items()],
            attributes=attributes,
        )
    )


def main() -> None:
    model = onnx.load(sys.argv[1])
    if not hasattr(onnx.defs, "register_schema"):
        sys.exit(f"onnx {onnx.__version__} cannot be told of an operator: install 1.16 or later")
    try:
        register(json.loads(sys.argv[2]), model)
        onnx.checker.check_model(model, full_check=True)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        sys.exit(str(error))
    print(onnx.__version__)


if __name__ == "__main__":
    main()
