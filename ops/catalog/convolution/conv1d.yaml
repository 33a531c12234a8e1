name: conv1d
description: {en: Convolution over the last axis, zh: 一维卷积}
aliases: [1d convolution, convolution 1d, 1d conv, 一维卷积, 1d卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  dilation: 1
  groups: 1
inputs:
  x: T[N, C, L]
  weight: T[O, C // groups, K]
  bias: {type: "T[O]", default: 0}
outputs:
  y: T
compute: |
  y = conv1d(x, weight, bias, stride, padding, dilation, groups)
cases:
  - {x: [2, 16, 200], weight: [32, 16, 3], bias: [32]}
  - {x: [1, 3, 77], weight: [10, 3, 5], bias: [10]}
