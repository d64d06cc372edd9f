"""Layers in ONNX's text format, whose weights are inputs named after the layer."""

import onnx


def linear(name: str, source: str) -> str:
    return f"{name}_m = MatMul({source}, {name}_w)\n{name} = Add({name}_m, {name}_b)"


def recurrent_inputs(name: str, n_inputs: int, units: int, *, gates: int) -> str:
    rows = gates * units
    return (
        f"float[2, {rows}, {n_inputs}] {name}_w, float[2, {rows}, {units}] {name}_r, "
        f"float[2, {2 * rows}] {name}_b"
    )


def _bidirectional(kind: str, name: str, source: str, options: str) -> str:
    """From (steps, batch, inputs) to (steps, batch, both directions). Needs ``join_last``."""
    weights = f"{name}_w, {name}_r, {name}_b"
    return f"""
        {name}_y = {kind}<direction="bidirectional", {options}>({source}, {weights})
        {name}_t = Transpose<perm=[0, 2, 1, 3]>({name}_y)
        {name} = Reshape({name}_t, join_last)
    """


def gru(name: str, source: str, units: int) -> str:
    return _bidirectional("GRU", name, source, f"hidden_size={units}, linear_before_reset=1")


def lstm(name: str, source: str, units: int) -> str:
    return _bidirectional("LSTM", name, source, f"hidden_size={units}")


def serialised(graph: str) -> bytes:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    onnx.checker.check_model(model)
    return model.SerializeToString()
