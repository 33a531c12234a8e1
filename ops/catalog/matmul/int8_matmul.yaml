name: int8_matmul
description: {en: "Exact product of two int8 matrices, in int32", zh: 两个 int8 矩阵的精确乘积，结果为 int32}
aliases: [int mm, integer matmul, 整数矩阵乘, 整型矩阵乘]
dtypes: [int8]
params:
  transpose_a: false
  transpose_b: false
inputs:
  a: T[K if transpose_a else M, M if transpose_a else K]
  b: T[N if transpose_b else K, K if transpose_b else N]
outputs:
  y: int32
compute: |
  y = (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)
cases:
  - {a: [64, 512], b: [512, 256]}
  - {a: [33, 100], b: [100, 77]}
