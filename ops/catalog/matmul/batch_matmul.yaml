name: batch_matmul
description: {en: Product of two matrices for each member of a batch, zh: 对一批矩阵逐个求乘积}
aliases: [bmm, batched matmul, batch matrix multiplication, batched matrix multiplication, 批量矩阵乘, 批量矩阵乘法, 批矩阵乘]
dtypes: [float16, bfloat16, float32]
params:
  transpose_a: false
  transpose_b: false
inputs:
  a: T[B, K if transpose_a else M, M if transpose_a else K]
  b: T[B, N if transpose_b else K, K if transpose_b else N]
outputs:
  y: T
compute: |
  y = (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)
cases:
  - {a: [4, 64, 128], b: [4, 128, 96]}
  - {a: [3, 17, 50], b: [3, 50, 33]}
