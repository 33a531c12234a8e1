//! The speed and memory targets, each as a ratio against a yardstick that is measured in the same run.

#![expect(clippy::print_stdout, reason = "the figures are its output")]

use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cannbot_base::data::Overrides;
use cannbot_base::{Chip, DType, Shape, Tensor, npy};
use cannbot_compiler::Templates;
use cannbot_spec::Catalog;

const ROUNDS: usize = 5;
const MIB: f64 = (1 << 20) as f64;
const ABS: &str = "帮我开发一个 abs 算子，支持 float16 数据类型，shape 主要是 [1,128]、[4,2048]、[32,4096]";
const SMALL_PROGRAM: &str = "#include <fstream>\n#include <iostream>\n#include <vector>\n\
    int main() { std::vector<int> v{1, 2, 3}; std::ofstream f(\"x\"); for (int i : v) { f << i; std::cout << i; } }\n";
const NUMPY: &str =
    "import numpy as np; x, z = np.load('x.npy'), np.load('z.npy'); np.save('n.npy', np.exp(x) * z + x)";
/// Prints the median seconds of the product alone, once the library is warm.
const NUMPY_MATMUL: &str = "import numpy as np, timeit; a, b = (np.load(f).astype('float32') for f in ('a.npy', 'b.npy')); \
    print(np.median(timeit.repeat(lambda: a @ b, number=1, repeat=21)))";

/// Measures something, with a folder to work in.
type Part = fn(&Path);

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let parts: [(&str, Part); 8] = [
        ("abs", whole_run),
        ("exec", exec),
        ("matmul", matmul),
        ("timing", timing),
        ("graph", graph),
        ("sources", |_| sources()),
        ("catalogue", catalogue_runs),
        ("batch", batch),
    ];
    let wanted: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|own| own == name) {
            part(folder.path());
        }
    }
}

fn sources() {
    let (overrides, chip) = (Overrides::none(), Chip::default());
    let mut times = Vec::new();
    for entry in Catalog::load(&overrides).unwrap().entries() {
        let rounds = [(); ROUNDS].map(|()| {
            let start = Instant::now();
            let (spec, templates) = (entry.spec().unwrap(), Templates::load(&overrides).unwrap());
            black_box(cannbot_compiler::compile(&spec, &chip, &templates).unwrap());
            black_box(cannbot_compiler::scaffold(&spec, &chip, &templates).unwrap());
            start.elapsed().as_secs_f64() * 1e3
        });
        times.push((median(rounds), entry.file.name.clone()));
    }
    let (slowest, name) = times.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let middle = median(times.iter().map(|own| own.0));
    println!("spec to source, {} operators: {middle:.1} ms in the median; the slowest is {name}", times.len());
    judge("its milliseconds", *slowest, 50.0);
}

fn catalogue_runs(folder: &Path) {
    const OPERATORS_PER_ABS: usize = 10;
    let run = |request: &str| {
        let _ = std::fs::remove_dir_all(folder.join("ops"));
        seconds(cannbot(folder, &["run", request]))
    };
    let (mut abs, mut flat, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for turn in Catalog::load(&Overrides::none()).unwrap().entries().chunks(OPERATORS_PER_ABS) {
        abs.push(run(ABS));
        for entry in turn {
            if entry.spec().unwrap().is_flat() { &mut flat } else { &mut others }.push(run(&entry.file.name));
        }
    }
    let (yardstick, all) = (median(abs), [&flat[..], &others].concat());
    println!("whole runs of {} operators; Abs: {yardstick:.2} s", all.len());
    judge("the median over Abs", median(all.iter().copied()) / yardstick, 3.0);
    println!("  of the {} that are not flat: {:.2}", others.len(), median(others.iter().copied()) / yardstick);
    println!("  the slowest: {:.2}", all.into_iter().fold(0.0, f64::max) / yardstick);
}

fn whole_run(folder: &Path) {
    std::fs::write(folder.join("small.cpp"), SMALL_PROGRAM).unwrap();
    let compile = || command(folder, "g++", &["-O1", "small.cpp", "-o", "small"]);
    let run = || {
        let _ = std::fs::remove_dir_all(folder.join("ops"));
        cannbot(folder, &["run", ABS])
    };
    let [yardstick, time] = medians([&compile, &run]);
    println!("the Abs run, with no cache: {time:.2} s; g++ -O1: {yardstick:.2} s");
    judge("time over g++", time / yardstick, 8.0);
    judge("peak MiB, all processes", peak_bytes(run()) / MIB, 300.0);
}

fn exec(folder: &Path) {
    const ELEMENTS: u64 = 32 << 20;
    seconds(cannbot(folder, &["run", "chain: y = exp(x) * z + x, float32"]));
    let mut rng = fastrand::Rng::with_seed(1);
    for (file, elements) in
        [("x.npy", ELEMENTS), ("z.npy", ELEMENTS), ("x10.npy", ELEMENTS / 10), ("z10.npy", ELEMENTS / 10)]
    {
        npy::write(
            &folder.join(file),
            &Tensor::from_fn(DType::Float32, Shape::flat(elements), |_| rng.f64() * 4.0 - 2.0),
        )
        .unwrap();
    }
    let numpy = || command(folder, &python(), &["-c", NUMPY]);
    let on = |x, z| cannbot(folder, &["exec", "ops/chain", "--input", x, "--input", z, "--output", "y=y.npy"]);
    let (large, small) = (|| on("x=x.npy", "z=z.npy"), || on("x=x10.npy", "z=z10.npy"));
    let rebuilt = || {
        std::fs::remove_dir_all(folder.join("ops/chain/build")).unwrap();
        large()
    };
    let [yardstick, time, cold, tenth] = medians([&numpy, &large, &rebuilt, &small]);
    println!(
        "exec of exp(x) * z + x on 32 Mi float32: {time:.2} s, or {cold:.2} s with a rebuild; NumPy: {yardstick:.2} s"
    );
    judge("time over NumPy", time / yardstick, 3.0);
    println!("  with a rebuild: {:.2}", cold / yardstick);
    judge("peak memory over the tensors' bytes", peak_bytes(large()) / (3 * 4 * ELEMENTS) as f64, 3.0);
    judge("time over that of a tenth of the elements", time / tenth, 12.0);
}

fn matmul(folder: &Path) {
    const SIDE: u64 = 1024;
    seconds(cannbot(folder, &["run", "matmul, float16"]));
    let mut rng = fastrand::Rng::with_seed(1);
    for file in ["a.npy", "b.npy"] {
        let tensor = Tensor::from_fn(DType::Float16, Shape::new(vec![SIDE, SIDE]).unwrap(), |_| rng.f64() * 2.0 - 1.0);
        npy::write(&folder.join(file), &tensor).unwrap();
    }
    for threads in ["1", "2"] {
        let numpy = || {
            let mut numpy = command(folder, &python(), &["-c", NUMPY_MATMUL]);
            numpy.envs(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"].map(|name| (name, threads)));
            String::from_utf8(numpy.stdout(Stdio::piped()).output().unwrap().stdout).unwrap().trim().parse().unwrap()
        };
        let files = ["--input", "a=a.npy", "--input", "b=b.npy", "--output", "y=y.npy"];
        let exec = || {
            let mut exec = cannbot(folder, &["exec", "ops/matmul"]);
            exec.args(files).env(cannbot_base::THREADS_VARIABLE, threads);
            seconds(exec)
        };
        let rounds: [[f64; 2]; ROUNDS] = std::array::from_fn(|_| [numpy(), exec()]);
        let [yardstick, time] = [0, 1].map(|side| median(rounds.map(|round| round[side])));
        println!(
            "exec of a 1024-cubed float16 matmul on {threads} thread(s): {time:.3} s; NumPy's float32: {yardstick:.4} s"
        );
        judge("time over NumPy's product alone", time / yardstick, 20.0);
    }
}

fn graph(folder: &Path) {
    const LOAD: &str = "import onnxruntime, timeit; print(timeit.timeit(lambda: onnxruntime.InferenceSession('resnet50.onnx'), number=1))";
    let python = std::env::var("CANNBOT_ONNX_PYTHON").unwrap_or_else(|_| python());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/graph/python/models.py");
    for words in [&["resnet50", "resnet50.onnx"][..], &["deep", "short.onnx", "100"], &["deep", "long.onnx", "1000"]] {
        seconds(command(folder, &python, &[&[script], words].concat()));
    }
    let analyse = |model| cannbot(folder, &["graph", model, "--no-build"]);
    let load =
        || String::from_utf8(command(folder, &python, &["-c", LOAD]).stdout(Stdio::piped()).output().unwrap().stdout);
    let rounds: [[f64; 2]; ROUNDS] =
        std::array::from_fn(|_| [load().unwrap().trim().parse().unwrap(), seconds(analyse("resnet50.onnx"))]);
    let [yardstick, time] = [0, 1].map(|side| median(rounds.map(|round| round[side])));
    println!("ResNet-50 with its batch norms analysed: {time:.3} s; onnxruntime loads it in {yardstick:.3} s");
    judge("time over onnxruntime's", time / yardstick, 3.0);
    let file_bytes = folder.join("resnet50.onnx").metadata().unwrap().len() as f64;
    judge("peak memory over the file's size", peak_bytes(analyse("resnet50.onnx")) / file_bytes, 3.0);

    let deep = |model| cannbot(folder, &["graph", model, "--no-build", "--gear", "batch=1,sequence=32"]);
    let [short, long] = medians([&|| deep("short.onnx"), &|| deep("long.onnx")]);
    println!("encoders of 100 and 1000 layers analysed: {short:.3} s and {long:.3} s");
    judge("ten times the nodes", long / short, 15.0);
}

fn python() -> String {
    std::env::var("CANNBOT_PYTHON").unwrap_or_else(|_| "python3".to_owned())
}

fn timing(folder: &Path) {
    std::fs::write(folder.join("small.cpp"), SMALL_PROGRAM).unwrap();
    for request in ["add, float16", "softmax, float16"] {
        seconds(cannbot(folder, &["run", request]));
    }
    let compile = || command(folder, "g++", &["-O1", "small.cpp", "-o", "small"]);
    let perf = |operator| cannbot(folder, &["perf", operator, "--shape", "8192,8192", "--no-archive"]);
    let [yardstick, add, softmax] = medians([&compile, &|| perf("ops/add"), &|| perf("ops/softmax")]);
    println!("perf of 8192 x 8192 float16: add {add:.2} s, softmax {softmax:.2} s; g++ -O1: {yardstick:.2} s");
    // That compile takes over half a second, so this is about one.
    judge("the slower over g++", add.max(softmax) / yardstick, 2.0);
}

fn batch(folder: &Path) {
    let catalog = Catalog::load(&Overrides::none()).unwrap();
    let names = Vec::from_iter(catalog.entries().iter().map(|entry| entry.file.name.as_str()));
    std::fs::write(folder.join("all.txt"), names.join("\n")).unwrap();
    std::fs::write(folder.join("some.txt"), cannbot_base::text::join(names.iter().step_by(10), "\n")).unwrap();
    let batch = |list, jobs, out| cannbot(folder, &["batch", list, "--jobs", jobs, "--threads", "1", "--out", out]);
    // Its jobs are processes that end, so only its own memory could grow with the list.
    let watched = |command| {
        let start = Instant::now();
        let peak = peak_of(command, own_kib, Duration::from_millis(50));
        (start.elapsed().as_secs_f64(), peak / MIB)
    };
    let [(one, _), (two, peak), (_, short_peak)] =
        [batch("all.txt", "1", "one"), batch("all.txt", "2", "two"), batch("some.txt", "2", "some")].map(watched);
    let again = seconds(batch("all.txt", "2", "two"));
    println!(
        "a batch of {} operators: {one:.0} s with one job, {two:.0} s with two, {again:.1} s unchanged",
        names.len()
    );
    println!("  its own memory: {peak:.1} MiB, and {short_peak:.1} MiB for a tenth of the list");
    judge("two jobs over one", two / one, 0.588);
    judge("unchanged, in percent of two jobs", 100.0 * again / two, 5.0);
    judge("memory over that for a tenth of the list", peak / short_peak, 1.25);
}

fn command(folder: &Path, program: &str, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).current_dir(folder).stdout(Stdio::null());
    command
}

fn cannbot(folder: &Path, args: &[&str]) -> Command {
    let mut command = command(folder, env!("CARGO_BIN_EXE_cannbot"), args);
    command.env("CANNBOT_MODEL", "none").env("CANNBOT_DEVICE", "sim");
    command
}

fn seconds(mut command: Command) -> f64 {
    let start = Instant::now();
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
    start.elapsed().as_secs_f64()
}

/// The commands take turns, so that a change in the machine's load meets them all.
fn medians<const N: usize>(commands: [&dyn Fn() -> Command; N]) -> [f64; N] {
    let rounds = [(); ROUNDS].map(|()| commands.map(|command| seconds(command())));
    std::array::from_fn(|index| median(rounds.map(|round| round[index])))
}

fn median(times: impl IntoIterator<Item = f64>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The most that a process and its descendants hold together, sampled every millisecond.
fn peak_bytes(command: Command) -> f64 {
    peak_of(command, resident_kib, Duration::from_millis(1))
}

fn peak_of(mut command: Command, kib_of: fn(&str) -> u64, interval: Duration) -> f64 {
    let mut child = command.spawn().unwrap();
    let (pid, ended) = (child.id().to_string(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut peak = 0;
            while !ended.load(Ordering::Relaxed) {
                peak = kib_of(&pid).max(peak);
                std::thread::sleep(interval);
            }
            peak
        });
        let status = child.wait();
        ended.store(true, Ordering::Relaxed);
        assert!(status.unwrap().success());
        sampler.join().unwrap() as f64 * 1024.0
    })
}

fn own_kib(pid: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse().ok()).unwrap_or(0)
}

fn resident_kib(pid: &str) -> u64 {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let threads = Path::new("/proc").join(pid).join("task").read_dir().into_iter().flatten().flatten();
    let children: String = threads.map(|thread| read(&thread.path().join("children"))).collect();
    own_kib(pid) + children.split_whitespace().map(resident_kib).sum::<u64>()
}

fn judge(what: &str, figure: f64, target: f64) {
    println!("  {what}: {figure:.2} ({} the target of {target})", if figure <= target { "within" } else { "OVER" });
}
