name: conv2d
description: {en: Convolution over the last two axes, zh: 二维卷积}
aliases: [2d convolution, convolution 2d, 2d conv, 二维卷积, 2d卷积, conv, convolution, 卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  dilation: 1
  groups: 1
inputs:
  x: T[N, C, H, W]
  weight: T[O, C // groups, KH, KW]
  bias: {type: "T[O]", default: 0}
outputs:
  y: T
compute: |
  y = conv2d(x, weight, bias, stride, padding, dilation, groups)
cases:
  - {x: [2, 16, 28, 28], weight: [32, 16, 3, 3], bias: [32]}
  - {x: [1, 3, 17, 23], weight: [10, 3, 5, 2], bias: [10]}
