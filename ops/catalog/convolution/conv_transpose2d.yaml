name: conv_transpose2d
description: {en: Transposed convolution over the last two axes, zh: 二维转置卷积}
aliases: [deconv2d, transposed conv2d, 2d transposed convolution, 二维转置卷积, 二维反卷积, transposed convolution, deconvolution, 转置卷积, 反卷积]
dtypes: [float16, bfloat16, float32]
params:
  stride: 1
  padding: 0
  output_padding: 0
  dilation: 1
  groups: 1
inputs:
  x: T[N, C, H, W]
  weight: T[C, OG, KH, KW]
  bias: {type: "T[OG * groups]", default: 0}
outputs:
  y: T
compute: |
  y = conv_transpose2d(x, weight, bias, stride, padding, output_padding, groups, dilation)
cases:
  - {x: [2, 16, 14, 14], weight: [16, 32, 3, 3], bias: [32]}
  - {x: [1, 3, 17, 23], weight: [3, 10, 5, 2], bias: [10]}
