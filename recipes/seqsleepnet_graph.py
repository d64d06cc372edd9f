"""SeqSleepNet's architecture as two ONNX graphs that take their weights as inputs.

After Phan et al. (2019), with the sizes of physioex's checkpoint.
"""

from onnx_text import gru, linear, lstm, recurrent_inputs, serialised

_UNITS = 64


def epoch_graph() -> bytes:
    """One vector an epoch: a filter bank, and an LSTM over its seconds, pooled by attention."""
    return serialised(f"""
        epochs (
            float[epochs, 29, 129] spectra, float[129, 32] filters,
            {recurrent_inputs("frames", 32, _UNITS, gates=4)},
            float[128, size] context_w, float[size] context_b, float[size, 1] score
        ) => (float[epochs, 128] vectors)
        <int64[3] join_last = {{0, 0, -1}}, int64[1] seconds = {{0}}>
        {{
            filtered = MatMul(spectra, filters)
            steps = Transpose<perm=[1, 0, 2]>(filtered)
            {lstm("frames", "steps", _UNITS)}
            {linear("context", "frames")}
            squashed = Tanh(context)
            scores = MatMul(squashed, score)
            attention = Softmax<axis=0>(scores)
            weighted = Mul(frames, attention)
            vectors = ReduceSum<keepdims=0>(weighted, seconds)
        }}
    """)


def sequence_graph() -> bytes:
    """Log probabilities from a GRU over the epochs of each window."""
    return serialised(f"""
        sequences (
            float[windows, epochs, 128] vectors, {recurrent_inputs("sequence", 128, _UNITS, gates=3)},
            float[128, 5] classifier_w, float[5] classifier_b
        ) => (float[windows, epochs, 5] log_proba)
        <int64[3] join_last = {{0, 0, -1}}>
        {{
            steps = Transpose<perm=[1, 0, 2]>(vectors)
            {gru("sequence", "steps", _UNITS)}
            {linear("classifier", "sequence")}
            logits = Transpose<perm=[1, 0, 2]>(classifier)
            log_proba = LogSoftmax<axis=2>(logits)
        }}
    """)
