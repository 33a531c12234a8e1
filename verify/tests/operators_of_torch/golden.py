"""PyTorch's operators in groups of at most 16. `unit` lies in (0, 1), `index` is below 4, and `count` is signed."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

GROUPS: dict[str, Callable[..., Any]] = {}


def group(function: Callable[..., Any]) -> Callable[..., Any]:
    GROUPS[function.__name__] = function
    return function


def apply(x: Any, y: Any, unit: Any, index: Any, mask: Any, count: Any, group: str) -> Any:
    return GROUPS[group](x=x, y=y, unit=unit, index=index, mask=mask, count=count)


@group
def arithmetic(x: Any, y: Any, unit: Any, **_: Any) -> Any:
    return [
        torch.add(x, y, alpha=-2) - (x - y) / (1 - unit) + torch.sub(x, y, alpha=3),
        2 / unit - (-x) ** 2 + 2**x + unit**y,
        x // unit + x % unit + torch.fmod(x, unit) + torch.div(x, y, rounding_mode="trunc"),
        torch.addcmul(x, y, unit, value=0.5) + torch.addcdiv(x, y, unit, value=3) + torch.lerp(x, y, 0.25),
        x.clamp(-1, 0.5) + x.clamp(min=y) + x.clamp_max(0.25) + torch.fmax(x, y) + torch.min(x, y),
        x.floor() + x.ceil() * 2 + x.round() * 4 + x.frac() + x.sign() + x.round(decimals=1),
        unit.log() + unit.log2() + unit.log10() + unit.log1p() + unit.rsqrt() + unit.logit(0.2),
        x.exp() + x.expm1() + x.exp2() + x.sinh() + x.cosh() + x.asinh() + (1 + unit).acosh(),
        unit.tan() + unit.asin() + 2 * unit.acos() + unit.atanh() + x.atan() + x.sinc() + torch.atan2(x, y),
        x.erf() + 2 * x.erfc() + torch.special.ndtr(x) + torch.hypot(x, y),
        torch.logaddexp(x, y) + torch.xlogy(x, unit),
        torch.nan_to_num(x.log(), 3.0) + x.half().float() + x / x.shape[1] ** 0.5,
        x * torch.tensor([0.1, 2.0, -3.0, 4.0]).view(1, 4, 1) + torch.tensor(0.3),
    ]


@group
def activations(x: Any, y: Any, **_: Any) -> Any:
    return [
        F.relu(x) + F.relu6(4 * y) + F.leaky_relu(x, 0.3),
        F.elu(x, 0.7) + F.selu(y) + F.celu(x, 2.0),
        F.gelu(x) + F.silu(y) + F.mish(x),
        F.gelu(x, approximate="tanh") - F.gelu(x.abs()),
        F.hardsigmoid(2 * x) + F.hardswish(2 * y) + F.hardtanh(x, -0.5, 1.5),
        F.hardshrink(x, 0.7) + F.softshrink(y, 0.4) + F.threshold(x, 0.5, -7.0),
        F.softplus(x, 2.0, 3.0) + F.logsigmoid(y) + F.softsign(x) + F.tanhshrink(y),
        F.glu(x, 1),
        F.prelu(x, y[0, :, 0]),
        F.softmax(x, 1) + F.log_softmax(y, -1) + F.softmin(x, 0) + F.dropout(x, 0.5, training=False),
    ]


@group
def integers(x: Any, mask: Any, count: Any, index: Any, **_: Any) -> Any:
    return [
        (x > 0) & ~mask | (count == 2) ^ (x <= -1),
        torch.logical_xor(count, mask) + mask * (x < 0),
        torch.where(mask, x, 2.0) + x.masked_fill(~mask, -3) + x * mask,
        count // 3 + count % 4 + torch.div(count, 4, rounding_mode="trunc") + ~count + count**2,
        count / 4 + mask.float(),
        (x * 30).to(torch.int8),
        mask.any(1) & ~(count > -8).all(1),
        mask.sum(-1) + count.count_nonzero(-1),
        count.bool(),
        F.one_hot(index, 4),
        torch.arange(2, 2 + x.shape[-1]) * torch.ones_like(count) + torch.full_like(count, 7),
        x.log().isnan() | (1 / count).isinf(),
    ]


@group
def reductions(x: Any, y: Any, count: Any, **_: Any) -> Any:
    return [
        x.sum((0, 2)) + y.mean((0, -1)),
        x.prod(1, keepdim=True) + x.max() + y.amin((0, 2), keepdim=True),
        *count.max(1),
        count.argmin() + count.argmax(-1),
        x.var(1) + 2 * x.var(1, unbiased=False) + y.std(1, correction=2) + torch.var_mean(x, 1)[1],
        x.logsumexp(0) + x.log().nansum(0),
        x.norm() + x.norm(1, 1) + x.norm(3, 1) + x.norm(float("inf"), 1) + torch.linalg.norm(y, dim=1),
        F.normalize(x, dim=1),
        F.cosine_similarity(x, y, 1, 1.5),
        F.pairwise_distance(x, y, 3.0, 0.1),
        x.cumsum(1) + y.cumprod(-1),
        *count.cummin(-1),
        count.cummax(1).indices,
    ]


@group
def layouts(x: Any, y: Any, **_: Any) -> Any:
    batch, channels, length = x.shape
    first, second = x.split([2, 4], -1)
    return [
        x.permute(2, 0, 1).reshape(length, -1).t() + x.transpose(0, 2).movedim(0, 2).flatten(0, 1),
        x.view(batch, 2, channels // 2, length).sum(1),
        x[1:, -1, ::2] + x[:-1, None, 0, 1::2].squeeze(1),
        torch.cat([second, first], 2) + torch.stack(y.unbind(0)),
        x.chunk(3, -1)[1] * x.split(2, 2)[2] + x.narrow(2, 1, 2),
        x.flip(0, 2) + y.roll(2, 1) + x.tril(1) + y.triu(-1),
        x[:, :1].expand(-1, 4, -1) + y[0].unflatten(1, (2, 3)).flatten(1).expand_as(x),
        x.repeat(1, 2, 1) + y.repeat_interleave(2, 1),
        F.pad(x, (1, 2, 0, 1), value=5.0),
        F.pad(x, (2, 1), mode="reflect") + F.pad(y, (1, 2), mode="replicate"),
        torch.outer(x[0, 0], y[:, 0, 0]),
        torch.broadcast_tensors(x[:, :1], y[:1])[0],
    ]


@group
def writes(x: Any, y: Any, mask: Any, index: Any, **_: Any) -> Any:
    sliced, strided, picked, masked, rows = (x.clone() for _ in range(5))
    sliced[:, 1:3] = y[:, :2]
    sliced[..., -2:] *= 2
    strided[..., 1::2] = y[..., :3]
    strided[:, ::3] = 0.5
    picked[-1] = y[0]
    picked[:, 0, 2] += 1
    masked[mask] = -1.0
    masked[mask[:, :, 0]] = 3.0
    rows[:, index[0, :, 0]] = y
    rows[:, :, index[1, 0]] = 7.0
    listed = [x.clone(), y[0].clone()]
    torch._foreach_add_(listed, [y, x[1]], alpha=-0.5)
    torch._foreach_mul_(listed, [2.0, 3.0])
    torch._foreach_addcmul_(listed, [y, x[1]], [y, x[2]], 0.25)
    torch._foreach_lerp_(listed, [x, y[1]], 0.1)
    return [sliced, strided, picked, masked, rows, *listed, *torch._foreach_norm(listed, 1)]


@group
def indices(x: Any, y: Any, index: Any, **_: Any) -> Any:
    line = index[0, 0]
    return [
        x.gather(1, index) + torch.take_along_dim(y, index, -1),
        x.gather(2, index[:2, :3]),
        x.index_select(1, line) + y[:, line],
        F.embedding(index, x[0]),
        x[:, line, index[1, 1]],
        x.scatter(1, index, y) + x.scatter(2, index, 2.5),
        x.scatter_add(2, index[..., :3], y),
        x.scatter_reduce(1, index, y, "amax") + x.scatter_reduce(1, index, y, "mean", include_self=False),
        x.index_add(2, line, y, alpha=2) + x.index_fill(1, line[:2], 4.0),
        x.new_zeros(5, 6).index_put((index[0, :, 0],), y[0], accumulate=True),
    ]


@group
def networks(x: Any, y: Any, unit: Any, **_: Any) -> Any:
    weight, bias, image = y[0, :, 0], y[1, :, 0], x[None]
    return [
        F.layer_norm(x, (4, 6), y[0], y[1], 0.3),
        F.rms_norm(x, (6,), y[0, 0], 0.3),
        F.group_norm(x, 2, weight, bias, 0.3) + F.group_norm(y, 1),
        F.batch_norm(x, None, None, weight, bias, True, eps=0.3),
        F.batch_norm(x, bias, unit[0, :, 0], weight, eps=0.3),
        F.instance_norm(x, weight=weight, bias=bias, eps=0.3),
        F.max_pool1d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(image, (2, 3), (1, 2), dilation=(2, 1)),
        F.avg_pool1d(x, 2) + F.adaptive_avg_pool1d(y, 1),
        F.avg_pool2d(image, 3, 2, 1, count_include_pad=False) + F.adaptive_max_pool2d(image, 1),
        F.avg_pool3d(image, 2) + F.max_pool3d(image, 2),
    ]


@group
def losses(x: Any, y: Any, unit: Any, index: Any, mask: Any, **_: Any) -> Any:
    labels, weight, signs = index[:, 0], unit[0, :, 0], mask * 2.0 - 1
    return [
        F.mse_loss(x, y) + F.l1_loss(x, y, reduction="sum"),
        F.smooth_l1_loss(x, y, reduction="none", beta=0.7) + F.huber_loss(x, y, "none", 1.3),
        F.kl_div(x, unit, reduction="batchmean") + F.kl_div(x, y, reduction="sum", log_target=True),
        F.binary_cross_entropy(unit, y.sigmoid(), unit[0]),
        F.binary_cross_entropy_with_logits(x, unit, unit[1], pos_weight=unit[0, 0]),
        F.soft_margin_loss(x, signs.to(x.dtype)) + F.hinge_embedding_loss(x, signs, 0.5),
        F.margin_ranking_loss(x, y, signs, 0.5) + F.poisson_nll_loss(x, unit),
        F.triplet_margin_loss(x[0], x[1], y[0], swap=True) + F.triplet_margin_loss(x[0], x[1], y[1], 2.0, 1),
        F.cosine_embedding_loss(x[0], y[0], signs[0, :, 0], 0.1),
        F.cross_entropy(x, labels, ignore_index=2),
        F.cross_entropy(x, labels, weight, ignore_index=1, label_smoothing=0.2),
        F.cross_entropy(x, unit, weight, label_smoothing=0.1),
        F.nll_loss(x, labels, weight, reduction="none"),
    ]


@group
def products(x: Any, y: Any, unit: Any, mask: Any, **_: Any) -> Any:
    matrix, row, column, heads = y[0], unit[0, 0], unit[0, :, 0], torch.stack([x, y], 1)
    return [
        x @ (y.mT @ unit) + (x @ matrix.T) @ matrix + torch.bmm(torch.bmm(y, x.mT), x),
        x @ row + (column @ x)[:, :1] + matrix.mv(row) + torch.addmv(column, matrix, row, beta=2, alpha=-1),
        F.linear(x, matrix, column) + 2 * F.linear(y, matrix) + torch.baddbmm(column, x, y.mT, beta=0.5),
        torch.addmm(column, matrix, x[1].T, alpha=3) + torch.addbmm(column, x, y.mT) + x[0].inner(matrix),
        torch.addr(matrix, column, row) + torch.linalg.multi_dot([matrix, x[0].T, unit[1]]) + column.diag() @ matrix,
        torch.einsum("bik, bjk -> jbi", x, y) + torch.tensordot(x, y, ([0, 2], [0, 2]))[:, None],
        x.diagonal(0, -2, -1) + matrix.trace() + matrix.T.diag() + torch.diag_embed(x[..., 0]).sum(1),
        F.bilinear(x[..., 0], y[:, 0], unit, unit[:, 0, 0]),
        F.scaled_dot_product_attention(x, y, unit, mask[..., :4], scale=0.7),
        F.scaled_dot_product_attention(x, y, unit, y[0, :, :4])
        + F.scaled_dot_product_attention(y, x, x, is_causal=True),
        F.scaled_dot_product_attention(heads, y[:, None], unit[:, None], enable_gqa=True),
    ]


@group
def convolutions(x: Any, y: Any, unit: Any, **_: Any) -> Any:
    image, kernels, bias = x[None], y[:, None, :2, :3], unit[:, 0, 0]
    return [
        F.conv1d(x, y[:2, :2, :3], bias[:2], 2, 1, groups=2),
        F.conv1d(x[0], y[..., :2], padding="same", dilation=3),
        F.conv2d(image, kernels, bias, (1, 2), (0, 1), (2, 1), 3),
        F.conv3d(image[None], kernels[None, :2, 0][None], padding="valid"),
        F.conv_transpose2d(image, kernels, bias[:1], (2, 3), 1, (1, 2), 1, 2),
        torch.convolution(x, y[0, :, None, :3], None, [2], [1], [1], True, [1], 2),
        F.adaptive_avg_pool2d(image, (2, 3)),
        torch._weight_norm(y, unit[:1, :, :1], 1),
    ]
