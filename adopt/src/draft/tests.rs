use cannbot_base::data::Overrides;

use super::*;
use crate::Binding;

const ADD: &str = "name: add\ndtypes: [float32]\ninputs: {a: 'T[...]', b: 'T[...]'}\noutputs: {y: T}\ncompute: y = a + b\n\
    cases: [{a: [4096], b: [4096]}]\n";
const NORM: &str = "name: norm\ndtypes: [float16, float32]\ninputs: {x: 'T[..., D]', gamma: 'T[D]'}\nattrs: {eps: 1.0e-6}\n\
    outputs: {y: T}\ncompute: y = x * rsqrt(mean(x * x, axis=-1, keepdims=True) + eps) * gamma\n\
    cases: [{x: [8, 64], gamma: [64]}]\n";
const WITH_HOST: &str = "
    struct Split { uint32_t count; uint32_t tiles; };
    template <typename X, int TILE> __global__ __aicore__ void k(__gm__ X* y, GM_ADDR x, GM_ADDR z, GM_ADDR tiling) {}
    constexpr int TILE = 64 * 2;
    void Run(uint32_t amount, aclrtStream stream) {
        uint8_t *out, *left, *right, *onDevice;
        size_t bytes = amount * sizeof(float);
        CHECK(aclrtMalloc((void**)&out, bytes, 0));
        ReadFile(\"a.bin\", bytes, staging);
        aclrtMemcpy(left, bytes, staging, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
        aclrtMemset(out, bytes, 0, bytes);
        Split split;
        split.count = amount;
        std::printf(\"%u\", split.count);
        if (split.count > TILE) { split.tiles = 2; }
        aclrtMemcpy(onDevice, sizeof(split), &split, sizeof(split), ACL_MEMCPY_HOST_TO_DEVICE);
        const int blocks = 4;
        k<float, TILE><<<blocks, nullptr, stream>>>((float*)out, left, right, onDevice);
        aclrtMemcpy(staging, bytes, out, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    }
    int main() { const uint32_t many = 1000; Run(many, nullptr); }";

fn spec(text: &str) -> Spec {
    Spec::parse(Source::new("spec.yaml", text)).unwrap()
}

fn try_draft(spec: &Spec, source: &str) -> Result<String> {
    let templates = Templates::load(&Overrides::none()).unwrap();
    draft(&[Source::new("k.asc", source)], &[], None, (spec, &Chip::default(), &templates))
}

/// From `kernel` on, without the lines that are comments.
fn drafted(spec_text: &str, source: &str) -> String {
    let (spec, text) = (spec(spec_text), try_draft(&spec(spec_text), source).unwrap());
    Binding::parse(&Source::new("binding.yaml", text.as_str()), &spec).unwrap();
    let lines = text.lines().skip_while(|line| !line.starts_with("kernel")).filter(|line| !line.starts_with('#'));
    lines.map(|line| format!("{line}\n")).collect()
}

#[test]
fn the_hosts_own_tiling_is_taken_over_with_the_specs_size() {
    let expected = "\
kernel: k<T, 128>
setup: |
  uint32_t many = spec.a.size;
  Split split;
  split.count = many;
  if (split.count > TILE) { split.tiles = 2; }
blocks: 4
arguments:
  y: (T*)gm.y
  x: gm.a  # by its place
  z: gm.b  # by its place
  tiling: copy(&split, sizeof(split))
cleared: [y]
";
    assert_eq!(drafted(ADD, WITH_HOST), expected);
}

#[test]
fn without_a_host_names_tell_what_they_can() {
    let source = "struct NormTiling { uint32_t rowNum; uint32_t D; float epsilon; uint32_t coreNum; uint32_t tileRows; };
        template <class T> __global__ __aicore__ void norm(GM_ADDR gammaGm, GM_ADDR xGm, GM_ADDR yGm, NormTiling t) { Use(t); }";
    let expected = "\
kernel: norm<T>
tiling:
  type: NormTiling
  fields:
    rowNum: spec.x.rows
    D: spec.D
    epsilon: spec.eps
    coreNum: chip.cores
    tileRows: null  # uint32_t
blocks: tiling.coreNum
arguments:
  gammaGm: gm.gamma
  xGm: gm.x
  yGm: gm.y
  t: tiling
";
    assert_eq!(drafted(NORM, source), expected);
    let with_function =
        format!("{source} NormTiling Plan(uint32_t rows, uint32_t cols, uint32_t numCores) {{ return {{}}; }}");
    assert!(
        drafted(NORM, &with_function).contains("NormTiling tiling = Plan(spec.x.rows, spec.x.columns, chip.cores);")
    );
}

#[test]
fn what_comes_from_a_file_or_cannot_be_told_is_left_open() {
    let source = "__global__ __aicore__ void k(GM_ADDR p, GM_ADDR q, GM_ADDR r, GM_ADDR s, int mode) { GetBlockIdx(); Use(mode); }
        int main(int argc, char** argv) { k<<<atoi(argv[1]), 0, 0>>>(p, q, r, s, LoadMode()); }";
    let text = try_draft(&spec(ADD), source).unwrap();
    let open = Binding::parse(&Source::new("binding.yaml", text.as_str()), &spec(ADD)).unwrap().unfinished();
    assert_eq!(open.len(), 6, "{text}");
    assert!(
        open.iter().all(|own| text
            .lines()
            .nth(own.location.as_ref().unwrap().line as usize - 1)
            .unwrap()
            .contains("null"))
    );
}

#[test]
fn each_dtype_gets_the_kernel_that_is_written_for_it() {
    let kernel = |name: &str| {
        format!("__global__ __aicore__ void {name}(GM_ADDR x, GM_ADDR gamma, GM_ADDR y) {{ GlobalTensor<half> t; }}")
    };
    assert!(
        drafted(NORM, &(kernel("k_fp32") + &kernel("k_half")))
            .starts_with("kernel:\n  float16: k_half\n  float32: k_fp32\n")
    );
    assert!(drafted(NORM, &kernel("k")).starts_with("kernel:\n  float16: k\n  float32: null"));
    assert!(
        try_draft(&spec(NORM), &(kernel("one") + &kernel("two"))).unwrap_err().message().contains("several kernels")
    );
}

#[test]
fn a_binding_that_is_wrong_is_refused_at_its_line() {
    let refusal = |extra: &str| {
        let text = format!("sources: [k.asc]\nkernel: k\nblocks: 1\narguments:\n  y: gm.y\n{extra}");
        Binding::parse(&Source::new("b", text), &spec(ADD)).unwrap_err().to_string()
    };
    assert!(refusal("  x: gm.x\n").starts_with("b:6:6: the spec has no tensor `x`"));
    assert!(refusal("  n: spec.N\n").contains("no tensor, dimension or attribute `N`"));
    assert!(refusal("setup: gm.y[0] = 1;\n").contains("only for a whole argument"));
    assert!(refusal("  n: gm.y[0]\n").contains("only for a whole argument"));
    assert!(refusal("cleared: [a]\n").contains("no output"));
    assert!(refusal("format: 2\n").contains("upgrade"));
}

#[test]
fn only_a_global_function_is_a_kernel() {
    let is_false = |kernel: &str, setup: &str| {
        let text = format!("{{sources: [k.asc], kernel: '{kernel}', setup: '{setup}', blocks: 1, arguments: {{}}}}");
        Binding::parse(&Source::new("b", text), &spec(ADD)).unwrap().false_kernel(&[WITH_HOST]).is_some()
    };
    assert!(!is_false("k<T, 8>", "int n = 1;"));
    assert!(is_false("Run", "") && is_false("k<T, 8>, Run", "") && is_false("k", "auto k = Run;"));
}

#[test]
fn any_damaged_source_gives_a_binding_that_can_be_read_or_a_refusal() {
    let (spec, pieces) = (spec(ADD), Vec::from_iter(WITH_HOST.split_inclusive([' ', '(', ';'])));
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..60 {
        let mut damaged = pieces.clone();
        for _ in 0..random.usize(1..4) {
            damaged[random.usize(..pieces.len())] = pieces[random.usize(..pieces.len())];
        }
        let Ok(text) = try_draft(&spec, &damaged.concat()) else { continue };
        assert!(Binding::parse(&Source::new("b", text.as_str()), &spec).is_ok(), "{text}");
    }
}
