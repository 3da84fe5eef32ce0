"""CAM++ in PyTorch, with the weights of its ONNX file, so that a gradient can pass through it to the adapter."""

import onnx
import torch
from torch.nn import functional

DENSE_BLOCKS = ((12, 1), (24, 2), (16, 2))  # each block's layer count and dilation
MAX_FRAME_COUNT = 200  # up to this length, CAM++'s segment pooling equals the mean of the whole clip


class Encoder:
    """The frozen network. It takes the convolutions and batch normalisations in the order of the ONNX graph."""

    def __init__(self, path):
        graph = onnx.load(path).graph
        tensors = {tensor.name: tensor for tensor in graph.initializer}
        tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}

        def load_weights(node):
            return [torch.tensor(onnx.numpy_helper.to_array(tensors[name])) for name in node.input[1:]]

        self.convolutions = [(*load_weights(node), None)[:2] for node in graph.node if node.op_type == "Conv"]
        self.batch_norms = []
        for node in graph.node:
            if node.op_type != "BatchNormalization":
                continue
            gain, bias, mean, variance = load_weights(node)
            scale = gain / (variance + 1e-5).sqrt()
            self.batch_norms.append((scale, bias - mean * scale))

    def __call__(self, fbank):
        """Map mean-normalised `fbank`, shape (clip_count, frame_count, 80), to embeddings, shape (clip_count, 192)."""
        assert fbank.shape[1] <= MAX_FRAME_COUNT
        convolutions = iter(self.convolutions)
        batch_norms = iter(self.batch_norms)

        def convolve_2d(x, stride=1):
            weight, bias = next(convolutions)
            return functional.conv2d(x, weight, bias, (stride, 1), weight.shape[-1] // 2)

        def convolve_pointwise(x):
            weight, bias = next(convolutions)
            return functional.linear(x, weight[..., 0], bias)

        def convolve_1d(x, stride=1, dilation=1):
            weight, bias = next(convolutions)
            return functional.conv1d(x.mT, weight, bias, stride, dilation * (weight.shape[-1] // 2), dilation).mT

        def apply_batch_norm(x):
            scale, shift = next(batch_norms)
            return torch.addcmul(shift, x, scale)

        x = convolve_2d(fbank.mT[:, None]).relu_().contiguous(memory_format=torch.channels_last)
        for _ in range(2):
            x = (convolve_2d(convolve_2d(x, 2).relu_()) + convolve_2d(x, 2)).relu_()
            x = (convolve_2d(convolve_2d(x).relu_()) + x).relu_()
        x = convolve_1d(convolve_2d(x, 2).relu_().flatten(1, 2).mT, stride=2).relu().contiguous()
        for layer_count, dilation in DENSE_BLOCKS:
            for _ in range(layer_count):
                hidden = convolve_pointwise(apply_batch_norm(x).relu_()).relu_()
                local = convolve_1d(hidden, dilation=dilation)
                mask = convolve_pointwise(convolve_pointwise(2 * hidden.mean(1, keepdim=True)).relu_()).sigmoid()
                x = torch.cat([x, local * mask], -1)
            x = convolve_pointwise(apply_batch_norm(x).relu_())
        x = x.relu()
        return apply_batch_norm(convolve_pointwise(torch.cat([x.mean(1), (x.var(1) + 1e-10).sqrt()], -1)))
