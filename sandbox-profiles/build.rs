//! Turns the stock profiles into JSON, which every start reads several times as fast as TOML.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=profiles");
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    for entry in fs::read_dir("profiles")? {
        let file: PathBuf = entry?.path();
        if let Some(name) = file.file_name().filter(|_| file.extension() == Some("toml".as_ref())) {
            let table: toml::Table =
                fs::read_to_string(&file)?.parse().map_err(|error| format!("{}: {error}", file.display()))?;
            fs::write(out.join(name).with_extension("json"), serde_json::to_vec(&table)?)?;
        }
    }
    Ok(())
}
