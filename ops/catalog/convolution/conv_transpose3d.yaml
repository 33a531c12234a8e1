name: conv_transpose3d
description: {en: Transposed convolution over the last three axes, zh: 三维转置卷积}
aliases: [deconv3d, transposed conv3d, 3d transposed convolution, 三维转置卷积, 三维反卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  output_padding: 0
  dilation: 1
  groups: 1
inputs:
  x: T[N, C, D, H, W]
  weight: T[C, OG, KD, KH, KW]
  bias: {type: "T[OG * groups]", default: 0}
outputs:
  y: T
compute: |
  y = conv_transpose3d(x, weight, bias, stride, padding, output_padding, groups, dilation)
cases:
  - {x: [2, 16, 6, 10, 10], weight: [16, 32, 3, 3, 3], bias: [32]}
  - {x: [1, 3, 5, 9, 7], weight: [3, 10, 2, 3, 1], bias: [10]}
