//! Tells the suite whether it was built with the `bench` profile, the only one that optimises all peers,
//! and by which compiler.

use std::env::var;
use std::process::Command;

fn main() {
    // A build script sees only the root of its profile, and `bench` inherits from `dev`.
    let inherits_dev = var("PROFILE").is_ok_and(|profile| profile == "debug");
    let is_optimised = var("OPT_LEVEL").is_ok_and(|level| level == "3");
    println!("cargo::rustc-check-cfg=cfg(bench_profile)");
    if inherits_dev && is_optimised {
        println!("cargo::rustc-cfg=bench_profile");
    }

    let rustc = var("RUSTC").expect("cargo names the compiler");
    let output = Command::new(rustc).arg("--version").output().expect("the compiler runs");
    let version = String::from_utf8_lossy(&output.stdout);
    let name_and_number: Vec<_> = version.split_whitespace().take(2).collect();
    println!("cargo::rustc-env=RUSTC_VERSION={}", name_and_number.join(" "));
    println!("cargo::rerun-if-changed=build.rs");
}
