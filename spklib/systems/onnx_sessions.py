"""Prepare ONNX models, and run them on onnxruntime."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # slow to import, and needed only by the systems that run a network
    import onnx


def fix_average_pooling(model: onnx.ModelProto) -> None:
    """Make each unpadded AveragePool node divide by the number of values that it sums, as PyTorch does.

    With `count_include_pad`, some versions of onnxruntime divide a last, shorter window's sum by the full kernel size,
    which changes CAM++'s embeddings. A node that has padding keeps the attribute, since there it has a meaning.

    Parameters
    ----------
    model : onnx.ModelProto
        Changed in place.
    """
    for node in model.graph.node:
        if node.op_type != "AveragePool":
            continue
        attributes = {attribute.name: attribute for attribute in node.attribute}
        has_explicit_padding = "pads" in attributes and any(attributes["pads"].ints)
        has_automatic_padding = "auto_pad" in attributes and attributes["auto_pad"].s.startswith(b"SAME")
        if "count_include_pad" in attributes and not has_explicit_padding and not has_automatic_padding:
            attributes["count_include_pad"].i = 0


def create_session(model: bytes) -> Any:
    """Create an inference session on one CPU thread.

    spklib's own threads fill the cores, and no result then depends on their number.

    Parameters
    ----------
    model : bytes
        A serialised ONNX model.

    Returns
    -------
    onnxruntime.InferenceSession
    """
    import onnxruntime

    # onnxruntime reads the variable at its import, which may have happened before spklib set it.
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
        onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
