name: quant_conv2d
description:
  en: Convolution in int8, dequantised by a scale for each output channel
  zh: int8 二维卷积，再按每个输出通道的比例反量化
aliases: [quant conv, quantized conv2d, quantised conv2d, quantized convolution, 量化卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  dilation: 1
  groups: 1
inputs:
  x: int8[N, C, H, W]
  weight: int8[O, C // groups, KH, KW]
  scale: {type: "float32[O]", range: [0.001, 0.01]}
  bias: {type: "T[O]", default: 0}
outputs:
  y: T
compute: |
  total = conv2d(x, weight, None, stride, padding, dilation, groups)
  y = total * scale[:, None, None] + bias[:, None, None]
cases:
  - {x: [2, 16, 28, 28], weight: [32, 16, 3, 3], scale: [32], bias: [32]}
  - {x: [1, 3, 17, 23], weight: [10, 3, 5, 2], scale: [10], bias: [10]}
