# Takes a hand-written kernel through the gates. `cannbot adopt` starts it.
format: 1
name: ops-adopt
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
    title: {en: Binding, zh: 参数绑定}
    role: architect
    steps: [write_project, bind, build]
    gate: builds
    on_failure: {go_to: debug, limit: 3}

  - id: verify
    title: {en: Verify, zh: 功能验证}
    role: tester
    steps: [run_cases, keep_best]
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
    steps: [measure, tune]
    gate: fast_enough

  - id: report
    title: {en: Report, zh: 审查报告}
    role: reviewer
    steps: [review, answer_review, compare]
    gate: review_clean
