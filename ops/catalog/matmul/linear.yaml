name: linear
description: {en: "Fully connected layer, with a row of weights for each output", zh: 全连接层，每个输出对应一行权重}
aliases: [dense, fully connected, fc, 全连接, 全连接层, 线性层]
dtypes: [float16, bfloat16, float32]
inputs:
  x: T[..., K]
  weight: T[N, K]
  bias: {type: "T[N]", default: 0}
outputs:
  y: T
compute: |
  y = linear(x, weight, bias)
cases:
  - {x: [64, 512], weight: [256, 512], bias: [256]}
  - {x: [2, 17, 100], weight: [77, 100], bias: [77]}
