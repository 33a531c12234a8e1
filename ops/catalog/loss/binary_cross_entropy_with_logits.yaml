name: binary_cross_entropy_with_logits
description: {en: Binary cross-entropy of the sigmoid of logits, zh: 对数几率经 sigmoid 后的二元交叉熵}
aliases: [bce with logits, bce with logits loss, sigmoid cross entropy, sigmoid交叉熵]
dtypes: [float16, bfloat16, float32]
params:
  reduction: mean
inputs:
  x: T[...]
  target: {type: "T[...]", range: [0, 1]}
outputs:
  loss: T
compute: |
  each = where(x > 0, 1 - target, -target) * x + log1p(exp(where(x > 0, -x, x)))
  loss = each if reduction == "none" else sum(each) if reduction == "sum" else mean(each)
cases:
  - {x: [64, 1024], target: [64, 1024]}
  - {x: [8, 3, 1000], target: [8, 3, 1000]}
