name: gemv
description: {en: Product of a matrix and a vector, zh: 矩阵与向量的乘积}
aliases: [mv, matvec, matrix vector product, matrix vector multiplication, 矩阵向量乘, 矩阵向量乘法]
dtypes: [float16, bfloat16, float32]
inputs:
  a: T[M, K]
  x: T[K]
outputs:
  y: T
compute: |
  y = a @ x
cases:
  - {a: [256, 1024], x: [1024]}
  - {a: [77, 333], x: [333]}
