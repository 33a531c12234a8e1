//! What a C++ compiler needs in order to build a program for the simulator.

use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};

static INCLUDE: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/include");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CompilerFamily {
    Gcc,
    Clang,
}

/// The vendor's other headers whose contents one of ours has, under the line that includes ours.
const ALIASES: [(&str, &str); 5] = [
    ("#include \"adv_api/matmul/matmul_intf.h\"\n", "lib/matmul_intf.h adv_api/matmul_intf.h lib/matmul/matmul_intf.h"),
    (
        "#include \"adv_api/matmul/matmul.h\"\n",
        "lib/matmul/matmul.h lib/matmul/constant_tiling.h lib/matmul/tiling.h adv_api/matmul/tiling.h",
    ),
    ("#include \"adv_api/matmul/matmul_client.h\"\n", "lib/matmul/matmul_client.h"),
    ("#include \"acl/acl.h\"\n", "acl/acl_base.h acl/acl_rt.h"),
    (
        "#include \"kernel_operator.h\"\n",
        "cpu_debug_launch.h kernel_common.h kernel_tensor.h kernel_tpipe.h kernel_type.h kernel_utils.h \
         kernel_basic_intf.h kernel_vec_intf.h kernel_operator_intf.h kernel_operator_list_tensor_intf.h \
         basic_api/kernel_basic_intf.h basic_api/kernel_vec_intf.h basic_api/kernel_common.h \
         basic_api/kernel_tensor.h basic_api/kernel_tpipe.h basic_api/kernel_operator_intf.h \
         basic_api/kernel_operator_list_tensor_intf.h utils/debug/asc_assert.h utils/debug/asc_dump.h \
         utils/debug/asc_printf.h",
    ),
];

/// The simulator's headers, by their paths below the folder that the compiler must search.
pub fn headers() -> impl Iterator<Item = (&'static Path, &'static [u8])> {
    let mut pending: Vec<&DirEntry<'static>> = INCLUDE.entries().iter().collect();
    let files = std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                DirEntry::Dir(dir) => pending.extend(dir.entries()),
                DirEntry::File(file) => return Some((file.path(), file.contents())),
            }
        }
    });
    let aliases = ALIASES
        .into_iter()
        .flat_map(|(line, names)| names.split_whitespace().map(move |name| (Path::new(name), line.as_bytes())));
    files.chain(aliases)
}

/// The flags for every source of a program. The caller adds `-I` for [`headers`] and links with `-shared`, without
/// these flags or in the same command.
pub fn compile_flags(compiler: CompilerFamily) -> Vec<String> {
    // Unoptimised code compiles fastest and keeps every frame and line. The work is done in Rust.
    // `char` is signed on every host, so that AArch64 gives x86-64's results.
    const COMMON: &str = "-std=c++17 -O0 -fPIC -fno-omit-frame-pointer -fno-strict-aliasing -fwrapv -fsigned-char \
        -ffp-contract=off -fno-builtin-printf -Wno-narrowing -D__NPU_ARCH__=2201 -D__CCE_AICORE__=220 -include cannbot/prelude.h \
        -fsanitize=kernel-address -fsanitize-coverage=trace-pc";
    // Loads and stores call our hooks; no shadow memory is kept. Only clang++'s listing needs types from debug info.
    let own = match compiler {
        CompilerFamily::Gcc => {
            "-g1 --param=asan-instrumentation-with-call-threshold=0 --param=asan-stack=0 --param=asan-globals=0 \
             -fno-sanitize-address-use-after-scope"
        }
        CompilerFamily::Clang => {
            "-g -mllvm -asan-instrumentation-with-call-threshold=0 -mllvm -asan-stack=0 -mllvm -asan-globals=0 \
             -fno-sanitize-link-runtime"
        }
    };
    COMMON.split_whitespace().chain(own.split_whitespace()).map(String::from).collect()
}
