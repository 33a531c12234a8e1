//! The steps that graphs are made of.
//!
//! `$v` is the value so far and `$u` any other. `$a` and `$b` are axes of `$v`, `$p` is an order of all its axes, and
//! `{x;y}` is one of the choices. A step that does not fit its operands is drawn again.

/// What a step takes as `$v`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Anything,
    Numbers,
    Reals,
    Integers,
    Conditions,
}

/// How much larger than its operands an integer result can be, so that an int64 stays within 32 bits.
#[derive(Clone, Copy)]
pub(super) enum Growth {
    None,
    Sum,
    Product,
    Total,
    /// To the number of elements, or to a constant of the step.
    Fresh,
}

/// Each family is as likely as any other.
pub(super) const FAMILIES: [&[(Takes, Growth, &str)]; 12] = {
    use Growth::{Fresh, None as Same, Product, Sum, Total};
    use Takes::{Anything, Conditions, Integers, Numbers, Reals};
    [
        &[
            (Numbers, Sum, "$v {+;-} $u"),
            (Numbers, Product, "$v * $u"),
            (Numbers, Same, "$v / (abs($u) + 1.5)"),
            (Numbers, Sum, "{maximum;minimum}($v, $u)"),
            (Numbers, Sum, "where($u {>;==;<=} {0;1}, $v, {$u;-2;-$v})"),
            (Numbers, Same, "$v * alpha + $v.shape[$a]"),
        ],
        &[
            (Reals, Same, "{tanh;sigmoid;relu;abs;floor;round;silu;erf;negative}($v)"),
            (Reals, Same, "{sqrt;log1p}(abs($v))"),
            (Reals, Same, "exp(-abs($v))"),
            (Reals, Same, "cast($v, {T;float16;bfloat16})"),
            (Reals, Fresh, "cast({round;floor;}(clip($v * 9, -120, 120)), {int8;uint8;int16;int32;int64})"),
            (Numbers, Same, "$v {>;<;>=;!=} {$u;0;1}"),
            (Conditions, Same, "$v {&;^;|} {($u > 0);flag;~flag}"),
            (Conditions, Sum, "where({~;}$v, $u, {3;0.5})"),
            (Conditions, Fresh, "cast($v, {T;int32;uint8})"),
            (Integers, Fresh, "$v % {7;-5;(abs(k % 50) + 1)}"),
            (Integers, Same, "$v // {3;-4}"),
            (Integers, Same, "{abs;sign;negative}($v)"),
            (Integers, Same, "cast($v, {T;int8;uint8;int16;int32;bool})"),
        ],
        &[
            (Numbers, Total, "sum($v, axis={$a;$a;$a;($a, $b);None}, keepdims={True;False})"),
            (Numbers, Same, "{amax;amin;mean}($v, axis={$a;$a;$a;($a, $b);None}, keepdims={True;False})"),
            (Numbers, Fresh, "{argmax;argmin}($v, axis=$a, keepdims={True;False})"),
            (Reals, Same, "prod(1 + tanh($v) / $v.shape[$a], axis=$a)"),
            (Integers, Fresh, "prod(where($v % 2 == 0, -1, 1), axis=$a)"),
            (Conditions, Fresh, "{any;all;count_nonzero}($v, axis=$a)"),
        ],
        &[
            (Reals, Same, "{softmax;log_softmax;logsumexp;var}($v, axis=$a)"),
            (Numbers, Total, "$v - {mean;amax;sum}({$v;$u}, axis={$a;$a;($a, $b)}, keepdims=True)"),
            (Reals, Same, "$v * rsqrt(mean($v * $v, axis=$a, keepdims=True) + 0.1)"),
        ],
        &[
            (Anything, Same, "permute($v, $p)"),
            (Anything, Same, "{swapaxes;moveaxis}($v, $a, $b)"),
            (Anything, Same, "flip($v, {$a;($a, $b)})"),
        ],
        &[
            (Anything, Same, "reshape($v, {-1;$v.shape[0], -1;-1, $v.shape[-1];$v.shape[::-1]})"),
            (Anything, Same, "expand_dims($v, $a)"),
            (Anything, Same, "broadcast_to($v, [{2;3}] + $v.shape)"),
            (Anything, Same, "repeat($v, 2, $a)"),
            (Anything, Same, "{tril;triu}($v, {0;1;-1})"),
        ],
        &[
            (Anything, Same, "$v[{;:, ;..., }{1:;:-1;::2;1::3;::-1;-2::-2;-3:;:5;0;-1}]"),
            (Anything, Same, "$v[..., {1:;::2;:-1}, {:;1:;::-1}]"),
            (Anything, Same, "narrow($v, $a, $v.shape[$a] // 2, ($v.shape[$a] + 1) // 2)"),
            (Anything, Same, "roll($v, {1;-2}, $a)"),
        ],
        &[
            (Anything, Sum, "concatenate([$v, {$u;$v;flip($v, $b)}], $a)"),
            (Anything, Sum, "stack([$v, {$u;flip($v, $b)}], $a)"),
            (Numbers, Sum, "F.pad($v, [{0;1;9}, {2;7}{;, 1, 0;, 2, 3}], value={0;3})"),
            (Numbers, Same, "F.pad($v, [1, {0;1}], mode={\"reflect\";\"replicate\"})"),
        ],
        &[
            (Anything, Same, "take($v, i % $v.shape[$a]{; - $v.shape[$a]}, $a)"),
            (Numbers, Sum, "$v {+;-} sum(take(x, j, 1))"),
            (Anything, Same, "take_along_axis($v, reshape(arange(numel($v)) * 7, $v.shape) % $v.shape[$a], $a)"),
            (Numbers, Sum, "take_along_axis($v, argmax({$v;flip($v, $b)}, $a, keepdims=True), $a)"),
            (
                Numbers,
                Total,
                "{scatter;scatter_add}($v, $a, reshape(arange(numel($v)) * 5 // 3, $v.shape) % $v.shape[$a], {flip($v, $b);1})",
            ),
            (Numbers, Total, "{index_add;index_copy}($v, $a, i % $v.shape[$a], take($v, i // 3 % $v.shape[$a], $a))"),
            (Numbers, Sum, "scatter_reduce($v, $a, cast(k, int32) % $v.shape[$a], {x;k}, {\"amax\";\"amin\"})"),
            (
                Reals,
                Same,
                "scatter_reduce($v, $a, cast(k, int32) % $v.shape[$a], 1 + x / 64, {\"prod\";\"mean\";\"sum\"})",
            ),
        ],
        &[
            (Numbers, Total, "cumsum($v, $a)"),
            (Numbers, Same, "{cummax;cummin}($v, $a)"),
            (Reals, Same, "cumprod(1 + tanh($v) / $v.shape[$a], $a)"),
            (Numbers, Fresh, "cummax($v, $a).indices"),
        ],
        &[
            (Reals, Same, "max_pool1d($v, {2;3;5}, {1;2;3}, {0;1}, {1;1;2}, {False;True})"),
            (Reals, Same, "avg_pool1d($v, {2;3;4}, {1;2;3}, {0;1}, {False;True}, {False;True})"),
            (Reals, Same, "{max;avg}_pool2d($v, {2;3;(2, 3)}, {1;2;(2, 1)}, {0;1}, ceil_mode={False;True})"),
            (Reals, Same, "{max;avg}_pool3d($v, {2;3}, {1;2}, 1)"),
        ],
        &[
            (Reals, Same, "$v @ {$u;$v}.mT / $v.shape[-1]"),
            (Reals, Same, "$v.mT @ {$u;$v} / $v.shape[-2]"),
            (Reals, Same, "$v @ {w;w[:, None]} / $v.shape[-1]"),
            (Reals, Same, "softmax($v @ x.mT / $v.shape[-1]) @ x"),
            (Reals, Same, "conv1d($v, x[:2, :, :3], stride={1;2}, padding={0;1}) / $v.shape[1]"),
            (Reals, Same, "conv_transpose1d($v, swapaxes(x[:2, :, :3], 0, 1), stride={1;2;3}) / $v.shape[1]"),
        ],
    ]
};
