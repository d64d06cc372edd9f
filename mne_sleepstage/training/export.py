"""Export scikit-learn classifiers to ONNX."""

from typing import Any

import numpy as np
from skl2onnx import to_onnx


def classifier_to_onnx(classifier: Any) -> bytes:
    """Make a graph whose last output holds the probabilities of the classifier's classes."""
    example = np.zeros((1, classifier.n_features_in_), np.float32)
    opsets = {"": 17, "ai.onnx.ml": 3}
    graph = to_onnx(classifier, example, options={"zipmap": False}, target_opset=opsets)
    return graph.SerializeToString()
