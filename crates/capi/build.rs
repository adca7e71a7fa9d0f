//! Arguments for linking the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // Programs then find it by the name that `install` gives it, and not by its path.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpagehop.so.0");
        // A dependency, crc-fast, has a C API of its own, which would be exported too.
        println!("cargo::rustc-cdylib-link-arg=-Wl,--exclude-libs,ALL");
    }
}
