name: masked_attention
description: {en: Attention to the keys at which the mask is true, zh: 只关注掩码为真处的键的注意力}
aliases: [attention with mask, attention with a mask, 掩码注意力, 带掩码的注意力]
dtypes: [float16, bfloat16, float32]
params:
  scale: null
inputs:
  query: T[B, H, SQ, D]
  key: T[B, H, S, D]
  value: T[B, H, S, D]
  mask: bool[B, 1, SQ, S]
outputs:
  y: T
compute: |
  y = scaled_dot_product_attention(query, key, value, attn_mask=mask, scale=scale)
cases:
  - {query: [1, 4, 128, 64], key: [1, 4, 128, 64], value: [1, 4, 128, 64], mask: [1, 1, 128, 128]}
  - {query: [2, 3, 17, 40], key: [2, 3, 77, 40], value: [2, 3, 77, 40], mask: [2, 1, 17, 77]}
