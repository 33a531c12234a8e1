name: depthwise_conv2d
description: {en: Convolution of each channel with a kernel of its own, zh: 每个通道使用各自卷积核的二维卷积}
aliases: [depthwise conv, depthwise convolution, dwconv, 深度卷积, 逐通道卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  dilation: 1
inputs:
  x: T[N, C, H, W]
  weight: T[C, 1, KH, KW]
  bias: {type: "T[C]", default: 0}
outputs:
  y: T
compute: |
  y = conv2d(x, weight, bias, stride, padding, dilation, groups=C)
cases:
  - {x: [2, 32, 56, 56], weight: [32, 1, 3, 3], bias: [32]}
  - {x: [1, 5, 17, 23], weight: [5, 1, 5, 2], bias: [5]}
