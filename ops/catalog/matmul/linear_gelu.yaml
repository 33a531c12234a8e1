name: linear_gelu
description: {en: "Fully connected layer, then GELU", zh: 全连接层后接 GELU}
aliases: [dense gelu, 全连接gelu, 线性层gelu]
dtypes: [float16, bfloat16, float32]
params:
  approximate: none
inputs:
  x: T[..., K]
  weight: T[N, K]
  bias: {type: "T[N]", default: 0}
outputs:
  y: T
compute: |
  y = gelu(linear(x, weight, bias), approximate)
cases:
  - {x: [64, 512], weight: [256, 512], bias: [256]}
  - {x: [2, 17, 100], weight: [77, 100], bias: [77]}
