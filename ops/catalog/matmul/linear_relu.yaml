name: linear_relu
description: {en: "Fully connected layer, then ReLU", zh: 全连接层后接 ReLU}
aliases: [dense relu, 全连接relu, 线性层relu]
dtypes: [float16, bfloat16, float32]
inputs:
  x: T[..., K]
  weight: T[N, K]
  bias: {type: "T[N]", default: 0}
outputs:
  y: T
compute: |
  y = relu(linear(x, weight, bias))
cases:
  - {x: [64, 512], weight: [256, 512], bias: [256]}
  - {x: [2, 17, 100], weight: [77, 100], bias: [77]}
