name: quant_matmul
description:
  en: Product of int8 matrices, dequantised by a scale for each column and each row
  zh: int8 矩阵相乘，再按每列和每行的比例反量化
aliases: [quantized matmul, quantised matmul, w8a8 matmul, 量化矩阵乘, 量化矩阵乘法]
dtypes: [float16, bfloat16, float32]
inputs:
  x: int8[M, K]
  weight: int8[K, N]
  scale: {type: "float32[N]", range: [0.001, 0.01]}
  token_scale: {type: "float32[M]", range: [0.01, 0.1], default: 1}
  bias: {type: "T[N]", default: 0}
outputs:
  y: T
compute: |
  y = (x @ weight) * scale * token_scale[:, None] + bias
cases:
  - {x: [64, 512], weight: [512, 256], scale: [256], token_scale: [64], bias: [256]}
  - {x: [33, 100], weight: [100, 77], scale: [77], token_scale: [33], bias: [77]}
