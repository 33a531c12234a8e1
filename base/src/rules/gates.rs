//! What the gates of a workflow report.

rules! {
    WRONG_RESULT = "wrong-result", Error, Correctness;
    DIFFERS_FROM_ORIGIN = "differs-from-origin", Error, Correctness;
    OUTPUT_NOT_WRITTEN = "output-not-written", Error, Correctness;
    MISSING_OUTPUT = "missing-output", Error, Correctness;
    OUTPUT_NOT_FROM_KERNEL = "output-not-from-kernel", Error, Correctness;
    DEVICE_FAULT = "device-fault", Error, Safety;
    BAD_TILING_REPORT = "bad-tiling-report", Error, Maintainability;
    ILL_CONDITIONED = "ill-conditioned", Warning, Correctness;
    FROZEN_FILE_CHANGED = "frozen-file-changed", Error, Correctness;
    DIFFERS_FROM_LOCK = "differs-from-lock", Error, Correctness;
    MERGE_CONFLICT = "merge-conflict", Error, Maintainability;
    EXPORT_FAILED = "export-failed", Error, Correctness;
    UNVERIFIED_EXPORT = "unverified-export", Warning, Correctness;
    LOOSENED_TOLERANCE = "loosened-tolerance", Warning, Correctness;
    FORBIDDEN_CODE = "forbidden-code", Error, Safety;
    FORBIDDEN_INCLUDE = "forbidden-include", Error, Safety;
    FORBIDDEN_IMPORT = "forbidden-import", Error, Safety;
    KERNEL_NOT_WRITTEN = "kernel-not-written", Error, Correctness;
    BINDING_UNFINISHED = "binding-unfinished", Error, Correctness;
    UNLISTED_SHAPES = "unlisted-shapes", Warning, Correctness;
    UNSUPPORTED_NODE = "unsupported-node", Warning, Correctness;
    GROUP_NOT_BUILT = "group-not-built", Warning, Correctness;
    DIFFERS_FROM_MODEL = "differs-from-model", Error, Correctness;
    UNMATCHED_PROFILE = "unmatched-profile", Warning, Performance;
    AGENT_STOPPED = "agent-stopped", Warning, Correctness;
    REVIEWER_REMARK = "reviewer-remark", Warning, Maintainability;
    OVER_TIME_LIMIT = "over-time-limit", Error, Performance;
    TOO_SLOW = "too-slow", Error, Performance;
    SLOWER_THAN_BASELINE = "slower-than-baseline", Error, Performance;
    THROTTLED_CLOCK = "throttled-clock", Warning, Performance;
    FAR_FROM_ROOFLINE = "far-from-roofline", Warning, Performance;
}
