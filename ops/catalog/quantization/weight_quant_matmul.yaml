name: weight_quant_matmul
description:
  en: Product of a float matrix and int8 weights that have a scale for each column
  zh: 浮点矩阵与按列量化的 int8 权重相乘
aliases: [weight only quant matmul, w8a16 matmul, 权重量化矩阵乘, 伪量化矩阵乘]
dtypes: [float16, bfloat16, float32]
inputs:
  x: T[M, K]
  weight: int8[K, N]
  scale: {type: "float32[N]", range: [0.001, 0.01]}
  bias: {type: "T[N]", default: 0}
outputs:
  y: T
compute: |
  y = (x @ weight) * scale + bias
cases:
  - {x: [64, 512], weight: [512, 256], scale: [256], bias: [256]}
  - {x: [33, 100], weight: [100, 77], scale: [77], bias: [77]}
