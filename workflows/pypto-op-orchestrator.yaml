# From a request to a PyPTO operator, beside the Ascend C one.
format: 1
name: pypto-op-orchestrator
export: pypto
# Where a run goes once a failure can no longer be mended.
on_giving_up: report

stages:
  - id: environment
    title: {en: Environment, zh: 环境检查}
    role: architect
    steps: [probe_environment]
    gate: can_build

  - id: analysis
    title: {en: Analysis, zh: 需求分析}
    role: architect
    steps: [write_spec, freeze_spec, write_design]
    gate: spec_frozen

  - id: implementation
    title: {en: Implementation, zh: 算子实现}
    role: developer
    steps: [write_project, write_kernel, build]
    gate: builds
    on_failure: {go_to: debug, limit: 3}

  - id: verify
    title: {en: Verify, zh: 功能验证}
    role: tester
    steps: [add_cases, run_cases, keep_best]
    gate: cases_pass
    on_failure: {go_to: debug, limit: 3}

  - id: debug
    title: {en: Debug, zh: 问题定位}
    role: developer
    only_after_failure: true
    steps: [diagnose, repair]
    gate: sources_changed
    then: verify

  - id: performance
    title: {en: Performance, zh: 性能验收}
    role: perf-tuner
    steps: [search, measure, tune]
    gate: fast_enough

  - id: export
    title: {en: PyPTO, zh: PyPTO 实现}
    role: developer
    steps: [export]
    gate: export_holds

  - id: report
    title: {en: Report, zh: 审查报告}
    role: reviewer
    # An answer to the review may change the sources, which are then exported again.
    steps: [review, answer_review, export]
    gate: review_clean
