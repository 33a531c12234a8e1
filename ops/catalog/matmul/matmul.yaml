name: matmul
description: {en: Product of two matrices, zh: 两个矩阵的乘积}
aliases: [mm, gemm, matrix multiply, matrix multiplication, matrix product, 矩阵乘, 矩阵乘法, 矩阵相乘]
dtypes: [float16, bfloat16, float32]
params:
  transpose_a: false
  transpose_b: false
inputs:
  a: T[K if transpose_a else M, M if transpose_a else K]
  b: T[N if transpose_b else K, K if transpose_b else N]
outputs:
  y: T
compute: |
  y = (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)
cases:
  - {a: [64, 512], b: [512, 256]}
  - {a: [33, 100], b: [100, 77]}
