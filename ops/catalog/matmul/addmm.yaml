name: addmm
description: {en: "Scaled product of two matrices, plus a scaled third", zh: 两个矩阵的乘积缩放后，再加上缩放后的第三个矩阵}
aliases: [matmul add, 矩阵乘加]
dtypes: [float16, bfloat16, float32]
inputs:
  x: T[M, N]
  a: T[M, K]
  b: T[K, N]
attrs:
  alpha: 1.0
  beta: 1.0
outputs:
  y: T
compute: |
  y = alpha * (a @ b) + beta * x
cases:
  - {x: [64, 256], a: [64, 512], b: [512, 256]}
  - {x: [33, 77], a: [33, 100], b: [100, 77]}
