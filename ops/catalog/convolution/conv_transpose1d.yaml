name: conv_transpose1d
description: {en: Transposed convolution over the last axis, zh: 一维转置卷积}
aliases: [deconv1d, transposed conv1d, 1d transposed convolution, 一维转置卷积, 一维反卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  output_padding: 0
  dilation: 1
  groups: 1
inputs:
  x: T[N, C, L]
  weight: T[C, OG, K]
  bias: {type: "T[OG * groups]", default: 0}
outputs:
  y: T
compute: |
  y = conv_transpose1d(x, weight, bias, stride, padding, output_padding, groups, dilation)
cases:
  - {x: [2, 16, 200], weight: [16, 32, 3], bias: [32]}
  - {x: [1, 3, 77], weight: [3, 10, 5], bias: [10]}
