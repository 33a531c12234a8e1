name: grouped_query_attention
description:
  en: Attention in which groups of query heads share a head of keys and values
  zh: 多个查询头共用一个键值头的注意力
aliases: [gqa, multi query attention, mqa, 分组查询注意力, 多查询注意力]
dtypes: [float16, bfloat16, float32]
params:
  is_causal: false
  scale: null
inputs:
  query: T[B, H, SQ, D]
  key: T[B, HKV, S, D]
  value: T[B, HKV, S, D]
outputs:
  y: T
compute: |
  y = scaled_dot_product_attention(query, key, value, is_causal=is_causal, scale=scale, enable_gqa=True)
cases:
  - {query: [1, 8, 128, 64], key: [1, 2, 128, 64], value: [1, 2, 128, 64]}
  - {query: [2, 6, 1, 40], key: [2, 3, 77, 40], value: [2, 3, 77, 40]}
