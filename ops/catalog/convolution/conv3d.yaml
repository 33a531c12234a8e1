name: conv3d
description: {en: Convolution over the last three axes, zh: 三维卷积}
aliases: [3d convolution, convolution 3d, 3d conv, 三维卷积, 3d卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  dilation: 1
  groups: 1
inputs:
  x: T[N, C, D, H, W]
  weight: T[O, C // groups, KD, KH, KW]
  bias: {type: "T[O]", default: 0}
outputs:
  y: T
compute: |
  y = conv3d(x, weight, bias, stride, padding, dilation, groups)
cases:
  - {x: [2, 16, 6, 10, 10], weight: [32, 16, 3, 3, 3], bias: [32]}
  - {x: [1, 3, 5, 9, 7], weight: [10, 3, 2, 3, 1], bias: [10]}
