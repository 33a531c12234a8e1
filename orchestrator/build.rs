fn main() {
    println!("cargo::rerun-if-changed=../workflows");
    // Each case is a process, and relocating a debug build takes longer than running a small one.
    let is = |name, value: &str| std::env::var(name).is_ok_and(|own| own == value);
    if is("PROFILE", "debug") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
