"""`torch.nn.MultiheadAttention` as one would write it. PyTorch's own code fixes every width, and is mostly views."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
import torch.nn.functional as F

PYTORCHS_OWN = torch.nn.MultiheadAttention.forward


def projection(module: Any, index: int, x: Any, width: Any) -> Any:
    """The queries, keys or values, as [batch, heads, length, features]."""
    rows = slice(index * width if index else None, (index + 1) * width if index < 2 else None)
    apart = (module.q_proj_weight, module.k_proj_weight, module.v_proj_weight)[index]
    for packed in (module.in_proj_weight, module.in_proj_bias):
        torch._check(packed is None or packed.shape[0] == 3 * width)
    torch._check(apart is None or apart.shape[0] == width)
    torch._check(x.shape[-1] == (module.in_proj_weight if apart is None else apart).shape[1])
    return (
        F.linear(
            x if module.batch_first else x.transpose(0, 1),
            module.in_proj_weight[rows] if apart is None else apart,
            None if module.in_proj_bias is None else module.in_proj_bias[rows],
        )
        .unflatten(2, (module.num_heads, -1))
        .transpose(1, 2)
    )


def masked(scores: Any, masks: list[Any]) -> Any:
    for mask in masks:
        scores = torch.where(mask, -math.inf, scores) if mask.dtype == torch.bool else scores + mask
    return scores


def merged(masks: list[Any]) -> Any:
    """As `scaled_dot_product_attention` wants them, for which True lets through."""
    added, hiding = [own for own in masks if own.dtype != torch.bool], [own for own in masks if own.dtype == torch.bool]
    if added:
        return masked(added[0], added[1:] + hiding)
    return ~functools.reduce(torch.logical_or, hiding) if hiding else None


def forward(
    module: Any,
    query: Any,
    key: Any,
    value: Any,
    key_padding_mask: Any = None,
    need_weights: bool = True,
    attn_mask: Any = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Any, Any]:
    if module.bias_k is not None or module.add_zero_attn or query.dim() != 3 or (module.training and module.dropout):
        given = (key_padding_mask, need_weights, attn_mask, average_attn_weights, is_causal)
        return PYTORCHS_OWN(module, query, key, value, *given)  # type: ignore[no-any-return]
    width = query.shape[-1]
    q, k, v = (projection(module, index, x, width) for index, x in enumerate((query, key, value)))
    torch._check(k.shape[0] == q.shape[0])
    torch._check(v.shape[0] == q.shape[0])
    # `is_causal` only describes the mask, and PyTorch relies on it only here.
    is_causal = is_causal and key_padding_mask is None and not need_weights
    masks = [] if key_padding_mask is None else [key_padding_mask[:, None, None]]
    if attn_mask is not None and not is_causal:
        masks.append(attn_mask if attn_mask.dim() == 2 else attn_mask.unflatten(0, (-1, module.num_heads)))

    weights = masked(q @ k.mT / math.sqrt(q.shape[-1]), masks).softmax(-1) if need_weights else None
    # The two differ in a row that is masked throughout: NaN here, and zeros there.
    if weights is not None and masks:
        heads = weights @ v
    else:
        heads = F.scaled_dot_product_attention(q, k, v, merged(masks), is_causal=is_causal)
    for size in module.out_proj.weight.shape:
        torch._check(size == width)
    y = F.linear(heads.transpose(1, 2).flatten(2), module.out_proj.weight, module.out_proj.bias)
    return (
        y if module.batch_first else y.transpose(0, 1),
        weights.mean(1) if weights is not None and average_attn_weights else weights,
    )
