//! Writes the JavaScript that loads the page's wasm. The lock file keeps this at the version of
//! `wasm-bindgen`, which an installed command would have to match.
//!
//! It is an example because a second binary in the repository would break `cargo install --git`.

fn main() -> anyhow::Result<()> {
    let [_, wasm, folder] = &Vec::from_iter(std::env::args_os())[..] else {
        anyhow::bail!("usage: bindgen WASM FOLDER");
    };
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(wasm)
        .web(true)?
        .omit_default_module_path(false)
        .generate(folder)
}
