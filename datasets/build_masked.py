"""Builds `masked.onnx`, a model without weights for trying the gate. It needs the `onnx` extra.

    python -m shapegate.datasets.build_masked datasets/masked.onnx

It masks an image, pools it by 4, enlarges it again and joins the two, as a U-Net's skip connection does.
"""

import sys

import onnx.parser

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
masked (float[batch, 3, height, width] x, float[batch, 1, height, width] mask) => (float[batch, 6, height, width] y)
<float[4] scales = {1, 1, 4, 4}>
{
    [apply_mask] kept = Mul(x, mask)
    [pool] small = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(kept)
    [enlarge] large = Resize(small, , scales)
    [skip] y = Concat<axis = 1>(x, large)
}
"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(MODEL), sys.argv[1])
