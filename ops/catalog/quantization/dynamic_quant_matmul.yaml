name: dynamic_quant_matmul
description:
  en: Quantises each row to int8, multiplies by int8 weights and dequantises
  zh: 把每一行量化为 int8，与 int8 权重相乘后再反量化
aliases: [quant matmul dequant, quantize matmul dequantize, 动态量化矩阵乘]
dtypes: [float16, bfloat16, float32]
inputs:
  x: T[M, K]
  weight: int8[K, N]
  scale: {type: "float32[N]", range: [0.001, 0.01]}
  bias: {type: "T[N]", default: 0}
outputs:
  y: T
compute: |
  step = max(abs(x), axis=-1, keepdims=True) / 127
  quantised = cast(round(x / step), int8)
  y = (quantised @ weight) * scale * step + bias
cases:
  - {x: [64, 512], weight: [512, 256], scale: [256], bias: [256]}
  - {x: [33, 100], weight: [100, 77], scale: [77], bias: [77]}
