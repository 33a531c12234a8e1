//! The build for CANN before 8.5. Real CMake configures it against a stand-in for ascendc.cmake, and the simulator runs
//! the two sources that come of that.

use std::process::Command;

use cannbot_base::text;

use crate::Project;
use crate::support::available;

const ASCENDC_CMAKE: &str = "# A stand-in that only checks its arguments.
function(ascendc_library name kind source)
    if(NOT EXISTS ${source} OR NOT SOC_VERSION OR NOT CMAKE_BUILD_TYPE OR NOT CMAKE_C_COMPILER)
        message(FATAL_ERROR \"the real one needs these\")
    endif()
    add_library(${name} INTERFACE)
endfunction()
function(ascendc_include_directories)
endfunction()
";

const SPEC: &str = "{name: op, dtypes: [bfloat16, float32], inputs: {x: 'T[N]'}, outputs: {y: T}, compute: y = x - TOTAL, cases: [{x: [9000]}]}";

#[test]
fn the_same_kernel_source_runs_behind_plain_entries() {
    // A sum over everything makes the cores wait for each other.
    runs_behind_plain_entries("sum(x)", "KERNEL_TYPE_MIX_AIV_1_0", "-89998 -89999 -90000");
    runs_behind_plain_entries("x @ x", "KERNEL_TYPE_MIX_AIC_1_2", "-149998 -149999 -150000");
}

fn runs_behind_plain_entries(total: &str, task_type: &str, last_results: &str) {
    if !available("CMake", Command::new("cmake").arg("--version")) {
        return;
    }
    let project = Project::new();
    project.write("spec.yaml", SPEC.replace("TOTAL", total));
    project.run(&["run", "--spec", "spec.yaml", "--skeleton"]).expect_exit(1);
    let spec = cannbot_spec::Spec::read(&project.path("spec.yaml")).unwrap();
    let templates = cannbot_compiler::Templates::load(&cannbot_base::data::Overrides::none()).unwrap();
    let compiled = cannbot_compiler::compile(&spec, &cannbot_base::Chip::default(), &templates).unwrap();
    compiled.kernel.iter().for_each(|(file, text)| project.write(&format!("ops/op/{file}"), text));

    project.write("cann/tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake", ASCENDC_CMAKE);
    let configure = ["-S", "ops/op/legacy", "-B", "build"];
    let configured =
        project.command("cmake").env("ASCEND_HOME_PATH", project.path("cann")).args(configure).output().unwrap();
    assert!(configured.status.success(), "{}", String::from_utf8_lossy(&configured.stderr));
    assert!(project.read("build/op_kernel_bfloat16.cpp").contains(&format!("KERNEL_TASK_TYPE_DEFAULT({task_type})")));

    // One program can hold only one entry, so both launchers start the one that is called.
    for dtype in ["bfloat16", "float32"] {
        let launcher = format!(
            "#define ACLRT_LAUNCH_KERNEL(name) aclrtlaunch_##name
            inline uint32_t aclrtlaunch_op_kernel_{dtype}(uint32_t cores, aclrtStream stream, uint8_t* x, uint8_t* y, uint8_t* w, uint8_t* t)
            {{ op_kernel_float32<<<cores, nullptr, stream>>>(x, y, w, t); return 0; }}\n"
        );
        project.write(&format!("build/aclrtlaunch_op_kernel_{dtype}.h"), launcher);
    }
    project.write("build/both.asc", "#include \"op_kernel_float32.cpp\"\n#include \"main.cpp\"\n");
    project.write("x.bin", Vec::from_iter((0..90_000).flat_map(|at| ((at % 3) as f32).to_le_bytes())));
    let call = "sim build/both.asc -I ops/op -- --dtype float32 --shape x=90000 --shape y=90000 --input x=x.bin --output y=y.bin";
    project.run(&Vec::from_iter(call.split(' '))).expect_exit(0);
    let y = std::fs::read(project.path("y.bin")).unwrap();
    let last = y.rchunks(4).take(3).map(|bytes| f32::from_le_bytes(bytes.try_into().unwrap()));
    assert_eq!(text::join(last, " "), last_results);
}
