"""RobustSleepNet's architecture as an ONNX graph that takes its weights as inputs.

After Guillot and Thorey (2021), with the sizes that each checkpoint's net_params.json gives.
"""

from onnx_text import gru, linear, recurrent_inputs, serialised

_LINEAR = {
    "filters": (65, 32),
    "channel_context": (32, 120),
    "reduction": (128, 50),
    "time_context": (50, 25),
    "skip0": (50, 100),
    "skip1": (100, 100),
    "classifier": (100, 5),
}
_RECURRENT = {"epoch": (128, 64), "gru0": (50, 50), "gru1": (100, 50)}


def _gru(name: str, source: str) -> str:
    return gru(name, source, _RECURRENT[name][1])


def _residual(layer: int, source: str) -> str:
    return f"""
        {linear(f"skip{layer}", source)}
        {_gru(f"gru{layer}", source)}
        sum{layer} = Add(skip{layer}, gru{layer})
        sequence{layer} = Mul(sum{layer}, half)
    """


def build_graph() -> bytes:
    weights = [f"float[{n}, {m}] {name}_w, float[{m}] {name}_b" for name, (n, m) in _LINEAR.items()]
    weights += [recurrent_inputs(name, *sizes, gates=3) for name, sizes in _RECURRENT.items()]
    return serialised(f"""
        robustsleepnet (
            float[28, windows, epochs, leads, 65] spectra, float[windows, epochs, leads, 1] penalty,
            float[120, 4] channel_score, float[25, 1] time_score, {", ".join(weights)}
        ) => (float[windows, epochs, 5] proba)
        <int64[3] join_last = {{0, 0, -1}}, int64[3] by_second = {{28, -1, 128}},
         int64[1] seconds = {{0}}, int64[1] rest = {{-1}}, float half = {{0.5}}>
        {{
            # Four virtual channels, each an attention-weighted mix of the leads.
            {linear("filters", "spectra")}
            {linear("channel_context", "filters")}
            channel_u = Tanh(channel_context)
            channel_v = MatMul(channel_u, channel_score)
            channel_masked = Add(channel_v, penalty)
            channel_t = Transpose<perm=[0, 1, 2, 4, 3]>(channel_masked)
            channel_attention = Softmax<axis=4>(channel_t)
            virtual = MatMul(channel_attention, filters)
            frames = Reshape(virtual, by_second)

            # One vector an epoch: a GRU over its seconds, pooled by attention.
            {_gru("epoch", "frames")}
            {linear("reduction", "epoch")}
            {linear("time_context", "reduction")}
            time_u = Tanh(time_context)
            time_v = MatMul(time_u, time_score)
            time_attention = Softmax<axis=0>(time_v)
            weighted = Mul(reduction, time_attention)
            pooled = ReduceSum<keepdims=0>(weighted, seconds)
            counts = Shape<end=2>(penalty)
            by_window = Concat<axis=0>(counts, rest)
            vectors = Reshape(pooled, by_window)
            steps = Transpose<perm=[1, 0, 2]>(vectors)

            # Two residual GRUs over the epochs of a window.
            {_residual(0, "steps")}
            {_residual(1, "sequence0")}
            {linear("classifier", "sequence1")}
            logits = Transpose<perm=[1, 0, 2]>(classifier)
            proba = Softmax<axis=2>(logits)
        }}
    """)
