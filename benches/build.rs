//! Tells the suite whether it was built with the `bench` profile, the only one that optimises all peers.

use std::env::var;

fn main() {
    // A build script sees only the root of its profile, and `bench` inherits from `dev`.
    let inherits_dev = var("PROFILE").is_ok_and(|profile| profile == "debug");
    let is_optimised = var("OPT_LEVEL").is_ok_and(|level| level == "3");
    println!("cargo::rustc-check-cfg=cfg(bench_profile)");
    if inherits_dev && is_optimised {
        println!("cargo::rustc-cfg=bench_profile");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
