//! Code that looks like a fault and is none. Each case stands for a kind of false alarm.

use super::{findings, kernel};

#[track_caller]
fn assert_quiet(rule: &str, bodies: &[&str]) {
    for body in bodies {
        let (outside, body) = body.split_once("\n--\n").unwrap_or(("", body));
        assert_eq!(findings(&format!("{outside}\n{}", kernel(body)), rule), [], "{body}");
    }
}

#[test]
fn a_value_that_changes_is_no_constant() {
    assert_quiet(
        "unaligned-copy",
        &[
            "int count = 7; if (n > 0) { count = 8; } DataCopy(y, a, count);",
            "int count = 7; for (int i = 0; i < n; ++i) { if (i > 0) { DataCopy(y, a, count); } count = 8; }",
            "int count = 7; RoundUp(count); DataCopy(y, a, count);",
            "__aicore__ void Up(int& v) { v += 1; }\n--\nint count = 7; Up(count); DataCopy(y, a, count);",
            "struct T { int count = 7; };\n--\nT t; auto* words = (uint32_t*)&t; words[0] = n; DataCopy(y, a, t.count);",
            "struct T { int count = 7; };\n--\nauto* t = (__gm__ T*)in; DataCopy(y, a, t->count);",
            "struct T { int count = 8; };\n--\nT t; T copy = t; copy.count = 7; DataCopy(y, a, t.count);",
            "namespace p { constexpr int N = 7; } namespace r { constexpr int N = 8; }\n--\nDataCopy(y, a, r::N);",
        ],
    );
}

#[test]
fn a_branch_that_the_compiler_may_drop_is_not_judged() {
    assert_quiet(
        "missing-instruction",
        &[
            "auto t = q.AllocTensor<bfloat16_t>(); if constexpr (Traits<bfloat16_t>::direct) { Abs(t, t, 8); }",
            "auto t = q.AllocTensor<bfloat16_t>(); if constexpr (!Traits<bfloat16_t>::direct) { return; } Abs(t, t, 8);",
            "auto t = q.AllocTensor<bfloat16_t>(); if (sizeof(bfloat16_t) == 4) { Abs(t, t, 8); }",
            "auto t = q.AllocTensor<bfloat16_t>(); Abs(t.ReinterpretCast<half>(), t.ReinterpretCast<half>(), 8);",
        ],
    );
}

#[test]
fn pairs_may_be_spread_over_branches_loops_and_macros() {
    assert_quiet(
        "unpaired-queue",
        &[
            "auto t = q.AllocTensor<float>(); if (n == 0) { q.FreeTensor(t); return; } q.FreeTensor(t);",
            "if (n) { q.EnQue(q.AllocTensor<float>()); } else { q.EnQue(q.AllocTensor<float>()); } q.FreeTensor(q.DeQue<float>());",
            "auto t = q.AllocTensor<float>(); Release(q, t);",
            "#define DROP(t) q.FreeTensor(t)\n--\nauto t = q.AllocTensor<float>(); DROP(t);",
        ],
    );
    assert_quiet(
        "unpaired-flag",
        &[
            "for (int i = 0; i < n; ++i) { if (i) WaitFlag<HardEvent::V_MTE2>(0); if (i + 1 < n) SetFlag<HardEvent::V_MTE2>(0); }",
            "SetFlag<HardEvent::V_S>(0); SetFlag<HardEvent::V_S>(1); for (int i = 0; i < 2; ++i) WaitFlag<HardEvent::V_S>(i);",
            "Prime<HardEvent::V_S>(); WaitFlag<HardEvent::V_S>(0);",
        ],
    );
    assert_quiet(
        "queue-exhausted",
        &[
            "LocalTensor<float> t; if (n) { t = q.AllocTensor<float>(); } else { t = q.AllocTensor<float>(); } q.FreeTensor(t);",
            "for (int i = 0; i < n; ++i) { auto t = q.AllocTensor<float>(); q.FreeTensor(t); } q.FreeTensor(q.AllocTensor<float>());",
        ],
    );
}

#[test]
fn anything_that_may_order_the_pipes_is_trusted() {
    assert_quiet(
        "missing-sync",
        &[
            "DataCopy(a, x, 64); PipeBarrier<PIPE_ALL>(); Abs(a, a, 64);",
            "DataCopy(a, x, 64); MteToVector(); Abs(a, a, 64);",
            "DataCopy(a, x, 64); Abs(b, b, 64);",
            "if (n) { DataCopy(a, x, 64); } else { Abs(a, a, 64); }",
            "#define SYNC PipeBarrier<PIPE_ALL>()\n--\nDataCopy(a, x, 64); SYNC; Abs(a, a, 64);",
        ],
    );
}

#[test]
fn a_barrier_costs_nothing_where_all_cores_meet() {
    let barrier = |rest: &str| format!("for (int i = 0; i < n; ++i) {{ PipeBarrier<PIPE_ALL>(); {rest} }}");
    assert_quiet("full-barrier-in-loop", &[&barrier("SyncAll<false>();")]);
    assert_ne!(findings(&kernel(&format!("SyncAll(); {}", barrier(""))), "full-barrier-in-loop"), []);
}

#[test]
fn only_buffers_that_live_together_in_the_unified_buffer_add_up() {
    assert_quiet(
        "buffers-too-large",
        &[
            "TQue<TPosition::A1, 1> cube; pipe.InitBuffer(cube, 2, 200000);",
            "TBuf<> t; if (n) { pipe.InitBuffer(t, 150000); } else { pipe.InitBuffer(t, 160000); }",
            "TBuf<> t; pipe.InitBuffer(t, 150000); pipe.Reset(); pipe.InitBuffer(t, 150000);",
        ],
    );
}

#[test]
fn loops_that_are_short_or_already_overlapped_pass() {
    assert_quiet(
        "scalar-loop",
        &[
            "for (int i = 0; i < n; ++i) { Muls(a[i * 8], a[i * 8], b.GetValue(i), 8); }",
            "for (int i = 0; i < n; ++i) { const int at = b.GetValue(i); a.SetValue(at, a.GetValue(at) + 1); }",
            "for (int i = 0; i < n; ++i) { DataCopy(a, x[i * 64], 64); for (int j = 0; j < 8; ++j) { b.SetValue(j, 0); } }",
        ],
    );
    assert_quiet(
        "single-buffering",
        &[
            "for (int i = 0; i < n; ++i) { auto& t = i % 2 ? a : b; DataCopy(t, x[i * 64], 64); Abs(t, t, 64); }",
            "for (int i = 0; i < n; i += 2) { DataCopy(a, x[i * 64], 64); Abs(b, b, 64); DataCopy(b, x[i * 64 + 64], 64); }",
            "for (int i = 0; i < 2; ++i) { DataCopy(a, x[i * 64], 64); Abs(a, a, 64); }",
        ],
    );
    assert_quiet(
        "small-copies",
        &["for (int i = 0; i < n; ++i) { DataCopy(a, x[i * m], m); DataCopy(y[i * 8], b, 8); }"],
    );
}

#[test]
fn arithmetic_that_cannot_go_wrong_passes() {
    assert_quiet(
        "dropped-remainder",
        &[
            "uint32_t share = n / GetBlockNum(); uint32_t at = GetBlockIdx() * share; share += n % GetBlockNum();",
            "uint32_t share = n / GetBlockNum(); uint32_t at = GetBlockIdx() * share; uint32_t last = n - at;",
            "uint32_t maskBytes = GetBlockIdx() * (n / 8);",
            "uint32_t at = GetBlockIdx() * CeilDivision(n, GetBlockNum());",
        ],
    );
    assert_quiet(
        "narrow-offset",
        &[
            "uint32_t row = GetBlockIdx() * n; DataCopy(a, x[static_cast<uint64_t>(row) * m], 8);",
            "uint32_t at = GetBlockIdx() * 2048; DataCopy(a, x[at], 8);",
            "uint32_t at = GetBlockIdx() * (n / GetBlockNum()); DataCopy(a, x[at], 8);",
        ],
    );
    assert_quiet(
        "half-accumulation",
        &[
            "for (int i = 0; i < n; ++i) { DataCopy(h, x[i * 64], 64); Add(h, h, h[256], 64); }",
            "for (int i = 0; i < n; ++i) { Add(h[i * 16], h[i * 16], h[256], 16); }",
            "ReduceSum(h, h[16], h[256], 128);",
        ],
    );
    assert_quiet(
        "approximate-instruction",
        &["Reciprocal(b, a, 8); Mul(a, a, b, 8); Adds(a, a, -2.0f, 8); Mul(b, b, a, 8);"],
    );
    assert_quiet("host-only-construct", &["constexpr double PI = 3.14159; static_assert(std::is_same_v<half, half>);"]);
}
