# The words of a request, beside the catalogue's names, the spellings of dtypes and the chip table.
# Each list is one string with commas between its phrases. Case, spacing, `_` and `-` do not matter.

words:
  # A word belongs here only if no arrangement of it and its neighbours can change what is computed.
  filler: >-
    a, an, the, this, that, it, its, i, i'd, i'm, we, we'd, you, me, us, my, our, let's, please, pls, plz, kindly,
    thanks, thank you, thx, hi, hello, hey, ok, okay, can, could, would, will, should, must, shall, need, needs,
    needed, want, wants, like, need to, needs to, want to, like to, has to, have to, help, help me to, write, develop,
    implement, implements, implementing, implementation, create, build, make, generate, give, get, design, code,
    produce, provide, craft, do, does, run, runs, running, to run, work, works, working, use, uses, using, used, for,
    in, on, with, which, where, having, has, have, apply, applies, applying, applied to, applied on, operating on,
    operates on, new, simple, basic, plain, standard, custom, efficient, fast, optimized, optimised, high performance,
    as fast as possible, elementwise, element by element, pointwise, each, each element, every element, per element,
    activation, forward, forward pass, version, math, mainly, mostly, primarily, typical, typically, usually, main,
    common, only, just, following, follows, as follows, such as, e.g., for example, etc, test, tests, tested, testing,
    test case, test cases, case, cases, verify, verified, benchmark, profile, target, targets, targeting, requirement,
    requirements, required, require, requires, note, attribute, attributes, attr, attrs, parameter, parameters, param,
    ascend, ascend c, huawei, cann, cannbot, npu, npus, ai core, vector core, chip, soc, soc version, device, hardware,
    platform, atlas, a2, atlas a2, 910b, ascend 910b, torch, pytorch, numpy, np, nn, functional, f., as in, same as,
    equivalent to, matching, matches, multi core, double buffer, double buffering, any shape, arbitrary shapes,
    dynamic shape, dynamic shapes, same shape, same dtype, contiguous, nd, format, layout, fused, floats, floating point,
    care about, interested in, thanks a lot, if possible, good performance, best performance, performance report,
    cube, cube unit, roughly, about, around, representative, example, these, them, their, some, try, check, unit tests, start, now,
    请, 请你, 请问, 麻烦, 麻烦你, 劳驾, 你好, 您好, 谢谢, 多谢, 感谢, 辛苦了, 帮, 帮忙, 帮我, 给我, 为我, 替我, 我, 我们, 你, 您, 想,
    想要, 要, 需要, 需, 希望, 能, 能够, 可以, 能否, 能不能, 可不可以, 可否, 开发, 实现, 写, 编写, 写出, 生成, 创建, 新建, 新增, 添加,
    构建, 设计, 做, 搞, 弄, 整, 来, 完成, 提供, 一个, 个, 一下, 一份, 一款, 这个, 该, 此, 它, 其, 其中, 下, 吧, 吗, 呢, 啊, 呀, 哈, 了,
    就行, 就好, 即可, 就可以, 用, 使用, 采用, 基于, 用于, 针对, 面向, 适配, 适用于, 对, 把, 将, 求, 进行, 执行, 运行, 跑, 上, 中, 里,
    新的, 简单, 基础, 标准, 普通, 自定义, 高性能, 高效, 逐元素, 按元素, 元素级, 逐点, 每个元素, 激活, 前向, 正向, 版本, 版, 代码,
    主要, 常用, 常见, 典型, 一般, 通常, 只, 仅, 只需, 都, 均, 如下, 以下, 例如, 比如, 如, 等, 有, 测试, 验证, 用例, 测试用例, 重点,
    目标, 需求, 属性, 参数, 昇腾, 升腾, 华为, 芯片, 硬件, 平台, 设备, 型号, 环境, 多核, 双缓冲, 任意形状, 任意shape, 动态shape,
    动态形状, 形状相同, shape相同, 相同shape, 相同形状, 同形状, 格式, 直调, 融合, 大概, 大约, 左右, 场景, 业务, 模型, 工程, 项目,
    现在, 先帮我, 性能分析, 性能测试, 性能优化, 性能报告, 性能尽量好, 性能要好, 精度测试, 精度验证, 和输入一致, 与输入一致, 和输入相同,
    与输入相同, 同输入, 幫, 幫我, 請, 開發, 實現, 寫, 一個, 個, 謝謝, 昇騰
  # Between a label and its value.
  link: >-
    =, :, is, are, be, of, at, as, equals, equal to, set to, defaults to, default, should be, must be, needs to be,
    is set to, 为, 是, 的, 取, 在, 等于, 设为, 设置为, 设成, 取值, 取值为, 默认, 默认值, 要求, 达到, 需达到, 要达到, 满足, 控制在, 保持在
  and: >-
    &, and, or, also, both, too, as well, as well as, support, supports, supporting, supported, to support, handle,
    handles, handling, accept, accepts, cover, covers, covering, including, 和, 与, 及, 以及, 或, 或者, 还有, 还, 也, 跟, 并, 并且,
    且, 同时, 另外, 支持, 支援, 兼容, 覆盖, 包括, 包含
  # These count only beside a value that they bound.
  limit: >-
    <, <=, under, below, within, at most, less than, no more than, not more than, not exceed, not exceeding,
    no worse than, faster than, better than, up to, or less, or better, finish in, finishes in, finish within,
    小于, 低于, 少于, 小于等于, 不超过, 不能超过, 不得超过, 不要超过, 不高于, 不大于, 至多, 最多, 以内, 之内, 内, 之间
  noun: >-
    operator, op, operation, kernel, function, layer, 算子, 函数, 核函数, 内核, 运算, 操作
  # Each starts a list of dtypes or shapes of its own, which must agree with the others.
  input: >-
    input, inputs, tensor, tensors, vector, vectors, array, arrays, operand, operands, take, takes, taking,
    输入, 入参, 张量, 向量, 数组, 输入张量
  output: >-
    output, outputs, out, result, results, return, returns, returning, compute, computes, computing, computed,
    calculate, calculates, calculating, 输出, 结果, 返回, 计算
  tensor: x, y, z, b, x1, x2
  respectively: respectively, 分别
  name_label: >-
    called, named, name, call it, name it, op name, operator name, 名为, 名叫, 叫, 叫做, 名字, 名称, 命名为, 算子名, 算子名称, 取名
  formula_label: >-
    formula, expression, equation, defined as, defined by, definition, given by, i.e., 公式, 计算公式, 数学公式, 表达式,
    数学表达式, 定义, 功能, 即
  dtype_label: dtype, dtypes, type, types, data type, data types, data, 类型, 数据类型, 数据, 數據類型
  shape_label: shape, shapes, size, sizes, dims, dimensions, 形状, 形狀, 尺寸, 大小, 维度, 规模, 规格
  length_label: length, lengths, numel, element count, number of elements, 长度, 元素个数, 元素数, 元素数量, 数据量
  elements: element, elements, elems, values, numbers, 元素, 个元素, 个数
  rank: d, dimensional, 维
  counter: 种, 组
  time_label: >-
    latency, time, time limit, time budget, runtime, run time, execution time, duration, max latency, maximum latency,
    performance, 耗时, 时延, 延迟, 延时, 时间, 用时, 执行时间, 运行时间, 时间限制, 性能
  tolerance_label: >-
    tolerance, tol, precision, accuracy, accurate to, error, relative error, rel error, mean relative error,
    精度, 误差, 容差, 相对误差, 平均相对误差, 误差范围, 误差容限, 精度误差, 精度标准
  rtol_label: >-
    rtol, relative tolerance, max relative error, maximum relative error, 相对容差, 最大相对误差
  atol_label: >-
    atol, absolute tolerance, absolute error, abs error, abs tol, max error, maximum error, max abs error,
    max absolute error, maximum absolute error, 绝对误差, 绝对容差, 最大误差, 最大绝对误差
  # The two ends of an operator that has `bounds`.
  range: range, to the range, interval, between, bounds, to, 范围, 区间, 限制在, 限制到, 到, 至, ~
  # Where tests draw the inputs from.
  domain: input range, value range, data range, values in, inputs in range, 输入范围, 取值范围, 数据范围, 数值范围
  # In front of an axis.
  along: along, over, across, 沿, 沿着, 按
  ordinal: 第
  # In front of the dtypes of an operator whose input and output differ in theirs.
  from: from, 从
  into: into, ->, 转, 转为, 转成, 转换为, 转换成
  broadcast: broadcast, broadcasts, broadcasting, 广播

dtypes:
  - is: [float16]
    words: half precision, half float, half precision float, 16 bit float, 16 bit floats, 16位浮点, 16位浮点数
  - is: [bfloat16]
    words: brain float, brain float 16, bfloat 16
  - is: [float32]
    words: single precision, single precision float, full precision, 32 bit float, 32 bit floats, 32位浮点, 32位浮点数, 全精度
  - is: [float16, bfloat16, float32]
    words: >-
      all floats, all float types, all float dtypes, all floating point types, all floating point dtypes,
      all three dtypes, every float type, 所有浮点类型, 全部浮点类型, 所有浮点, 全部浮点, 所有浮点数据类型
  # All that the operator has.
  - is: []
    words: >-
      all dtypes, all types, all data types, all supported dtypes, every dtype,
      所有类型, 全部类型, 所有数据类型, 全部数据类型, 所有dtype

# Spellings of dtypes that are everyday words too.
not_dtypes: single, short, long

counts: {one: 1, single: 1, unary: 1, 单: 1, two: 2, binary: 2, 两: 2, 二: 2, 双: 2, three: 3, 三: 3, four: 4, 四: 4, 一: 1}
microseconds:
  - {is: 0.001, words: "ns, nanosecond, nanoseconds, 纳秒"}
  - {is: 1, words: "μs, usec, microsecond, microseconds, 微秒"}
  - {is: 1000, words: "ms, msec, millisecond, milliseconds, 毫秒"}
  - {is: 1000000, words: "s, sec, second, seconds, 秒"}
# In front of a numeral: 千分之一.
fractions: {百分之: 100, 千分之: 1000, 双千分之: 1000, 万分之: 10000, 双万分之: 10000, 十万分之: 100000, 百万分之: 1000000}
numerals: 一二三四五六七八九十

# Other names of attributes. An attribute's own name always comes first.
attributes:
  negative_slope: slope, alpha, leak, negative slope coefficient, 斜率, 负斜率, 负半轴斜率, 负轴斜率, 泄露系数, 系数
  alpha: a, coefficient, scale, factor, 系数, 缩放系数
  min: minimum, min_val, min value, minimum value, lower, lower bound, low, 下限, 下界, 最小值
  max: maximum, max_val, max value, maximum value, upper, upper bound, high, 上限, 上界, 最大值
  min_val: min, minimum, min value, lower, lower bound, low, 下限, 下界, 最小值
  max_val: max, maximum, max value, upper, upper bound, high, 上限, 上界, 最大值
  threshold: 阈值
  lambd: lambda, threshold, 阈值
  weight: 权重, 插值系数, 系数
  value: scalar, constant, other, factor, 标量, 常数, 系数
  exponent: 指数, 幂次, 次数
  eps: epsilon
  lr: learning rate, 学习率
  weight_decay: wd, 权重衰减
  momentum: 动量
  scale: scale factor, 缩放系数, 缩放因子
  zero_point: offset, 零点

# Other names of params. One that means something else too counts only before `=`, or after a word like `along`.
params:
  axis: dim, axes, dims, dimension, dimensions, 轴, 维度
  axes: perm, dims, order
  keepdims: keepdim, keep dimensions, 保持维度, 保留维度
  kernel_size: kernel, ksize, window, window size, 窗口, 窗口大小, 核大小, filter size, 卷积核, 卷积核大小
  stride: strides, 步长
  padding: pad, pads
  dilation: dilations, 膨胀, 空洞率
  groups: group, 分组, 组数, 分组数
  transpose_a: trans_a, transpose_x1, adj_x1, transposed a, a is transposed, a转置, 左矩阵转置
  transpose_b: trans_b, transpose_x2, adj_x2, b transposed, transposed b, b is transposed, b转置, 右矩阵转置
  is_causal: causal, causal mask, 因果, 因果掩码
  num_groups: groups, 组数, 分组数
  num_classes: classes, depth, 类别数
  num_segments: segments, 段数
  num_weights: num_embeddings, vocab size, 词表大小
  correction: ddof
  repeats: reps, multiples
  approximate: approximation

settings:
  - param: axis
    is: -1
    words: >-
      last axis, last dim, last dimension, innermost axis, innermost dimension, 最后一维, 最后一个维度, 最后一个轴, 最后一轴, 尾轴
  - {param: axis, is: 0, words: "first axis, first dim, first dimension, 首轴"}
  - {param: axis, is: null, words: "all axes, all dims, all dimensions, all elements, whole tensor, 所有维度, 所有轴, 所有元素"}

# Other names of dimensions.
dimensions:
  D: hidden size, hidden dim, hidden dimension, head dim, embedding dim, normalized_shape, 隐藏维度, 隐藏层维度, 隐藏层大小
  B: batch size, 批大小
  C: in_channels, input channels, 输入通道, 输入通道数
  O: out_channels, output channels, 输出通道, 输出通道数
  K: in_features, 输入特征数
  N: out_features, 输出特征数
  H: heads, num_heads, 头数
  HKV: kv heads, num_kv_heads, kv头数
  S: seq len, sequence length, 序列长度

# Other names of inputs.
inputs:
  x: self, logits
  gamma: weight, scale, 权重
  beta: bias, 偏置
  bias: 偏置
  weight: w, weights, filter, table, 权重, 词表
  a: x1, mat1, lhs, 左矩阵
  b: x2, mat2, rhs, 右矩阵
  query: q
  key: k
  value: v
  index: indices, idx, ids, input_ids, segment_ids, 索引, 下标
  target: targets, label, labels, 标签
  mask: 掩码
  residual: 残差
  src: updates, source
  grad: dy, gradient, 梯度
  condition: cond, mask, 条件

# What a word means once the request has an axis.
with_axis: {max: reduce_max, min: reduce_min, 最大值: reduce_max, 最小值: reduce_min}

# The attributes that hold an operator's range. With `open`, stating one end leaves the other unbounded, as in PyTorch.
bounds:
  clip: {low: min, high: max, open: true}
  hardtanh: {low: min_val, high: max_val, open: false}

# What an operator becomes when its second operand is given as a number.
with_scalar: {add: adds, mul: muls, pow: pows}

# What an operator becomes in int8.
with_int8: {matmul: int8_matmul, conv2d: quant_conv2d}

variants:
  - of: gelu
    is: gelu_tanh
    sets: {approximate: tanh}
    words: approximate=tanh, tanh approximation, tanh approx, tanh approximate, tanh近似, tanh逼近
  - of: gelu
    is: gelu
    sets: {approximate: none}
    words: approximate=none, exact, erf version, erf form, 精确, erf版本
  - of: gelu
    is: fast_gelu
    words: sigmoid approximation, sigmoid近似
  - {of: batch_norm, is: batch_norm_training, words: "training, training mode, 训练, 训练模式"}
  - {of: batch_norm, is: batch_norm, words: "inference, inference mode, 推理, 推理模式"}
  - {of: rotary_embedding, is: rotary_embedding_interleaved, words: "interleaved, 交错"}
  - of: div
    is: floor_divide
    words: rounding_mode=floor

# Around an operator's name, in one word: aclnnAbs, AddCustom.
prefixes: aclnn, torch
suffixes: custom, op, operator, kernel, forward, fwd

refused:
  negation: >-
    not, no, non, never, without, except, excluding, exclude, other than, instead, instead of, rather than, but,
    don't, dont, doesn't, cannot, can't, neither, nor, unless, skip, avoid,
    不, 不要, 不用, 不需要, 不支持, 不含, 不包括, 不是, 别, 勿, 非, 无, 无需, 没有, 除了, 除外, 以外, 之外, 排除, 去掉, 禁止, 但, 但是, 而不是
  gradient: >-
    backward, backwards, backward pass, bwd, gradient, gradients, grad, derivative, backprop, autograd,
    反向, 反向传播, 梯度, 导数, 求导
  inverse: inverse, inverted, inv, 逆, 反函数, 逆运算
  in_place: in place, 原地, 就地
  vague: >-
    norm, normalize, normalization, l2 norm, reduce, pool, pooling,
    归一化, 范数, 归约, 规约, 池化, 累加, 的和, 之和
  sequence: then, followed by, after, before, 然后, 再, 先, 之后, 接着
  float64: double precision, 64 bit float, 64位浮点, float64, fp64, f64, double, 双精度, 双精度浮点
  other_dtype: >-
    integer, integers, ints, uint16, uint32, uint64, int4, fp8, float8, hifloat8, tf32, complex, complex64, complex128,
    整型, 整数, 复数
  reduction_or_pair: >-
    max, min, maximum value, minimum value, maximum of a tensor, minimum of a tensor, maximum of the, minimum of the,
    最大值, 最小值
  unsupported: topk, sort, argsort, dropout, 排序
  # Real functions whose names are made of words that mean something else apart.
  not_in_catalogue: >-
    fast sigmoid, fast tanh, fast exp, half the, half of, rrelu, asinh, acosh, atan2, fmod, dot, dot product,
    reshape, slice, 点积, 内积, 切片, 四舍五入, 取整, 取反
