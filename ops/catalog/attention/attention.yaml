name: attention
description: {en: Scaled dot-product attention, zh: 缩放点积注意力}
aliases: [sdpa, scaled dot product attention, flash attention, self attention, multi head attention, mha, 注意力, 自注意力, 多头注意力]
dtypes: [float16, bfloat16, float32]
params:
  is_causal: false
  scale: null
inputs:
  query: T[B, H, SQ, D]
  key: T[B, H, S, D]
  value: T[B, H, S, D]
outputs:
  y: T
compute: |
  y = scaled_dot_product_attention(query, key, value, is_causal=is_causal, scale=scale)
cases:
  - {query: [1, 4, 128, 64], key: [1, 4, 128, 64], value: [1, 4, 128, 64]}
  - {query: [2, 3, 17, 40], key: [2, 3, 77, 40], value: [2, 3, 77, 40]}
