name: hardtanh
description: {en: A piecewise linear tanh, zh: 分段线性的双曲正切}
aliases: [htanh, 硬双曲正切]
dtypes: [float16, bfloat16, float32]
inputs:
  x: T[...]
attrs:
  min_val: -1.0
  max_val: 1.0
outputs:
  y: T
compute: |
  y = hardtanh(x, min_val, max_val)
