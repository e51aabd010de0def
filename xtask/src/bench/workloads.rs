//! Real work, bare and in each sandbox.

use super::site::{Site, interleaved, time};
use crate::shell::Result;
use std::fs;
use std::path::Path;

pub const FILES: usize = 20_000;

pub struct Row {
    pub name: &'static str,
    /// Ratios to the bare command.
    pub planlock: f64,
    pub bubblewrap: f64,
}

struct Workload<'a> {
    name: &'static str,
    flags: &'a [&'a str],
    words: &'a [&'a str],
    /// Removed before each run.
    output: &'a str,
}

pub fn measure(site: &Site, [startup, files, builds]: [bool; 3]) -> Result<Vec<Row>> {
    let work = |name, flags, words, output| Workload { name, flags, words, output };
    let mut rows = Vec::new();
    if startup || files || builds {
        println!("| work | bare | planlock | bubblewrap | sandlock |\n| --- | --- | --- | --- | --- |");
    }
    if startup {
        compare(site, &site.workspace("empty", 0)?, &work("`wrap -- true`", &[], &["true"], ""), site.rounds * 30)?;
    }
    if files {
        // Only one file matches. With no output wanted, grep would leave a file at its first match.
        let (folder, grep) = (site.workspace("large", FILES)?, &["grep", "-r", "line 19999", "tree"]);
        for workload in [
            work("`grep -r`, every read witnessed", &[], grep, ""),
            work("`grep -r`, `--reads block`", &["--reads", "block"], grep, ""),
            work(
                "`cp -r` into scratch space",
                &["--write", "scratch/"],
                &["cp", "-r", "tree", "scratch/copy"],
                "scratch/copy",
            ),
            work("`cp -r` into a brokered folder", &["--write", "out/"], &["cp", "-r", "tree", "out/copy"], "out/copy"),
        ] {
            rows.push(compare(site, &folder, &workload, site.rounds)?);
        }
    }
    if builds {
        let folder = site.workspace("projects", 0)?;
        write_projects(&folder)?;
        for workload in [
            work(
                "a C++ compile",
                &["--write", "scratch/"],
                &["c++", "-O2", "-c", "main.cpp", "-o", "scratch/main.o"],
                "",
            ),
            work(
                "`cargo build`",
                &["--profile", "rust"],
                &["cargo", "build", "--offline", "--release"],
                "target/release",
            ),
            work("a pytest run", &["--profile", "python"], &["pytest", "-q", "test_sums.py"], ""),
        ] {
            rows.push(compare(site, &folder, &workload, site.rounds)?);
        }
    }
    Ok(rows)
}

fn compare(site: &Site, folder: &Path, workload: &Workload<'_>, rounds: usize) -> Result<Row> {
    let (words, here) = (workload.words, &*folder.to_string_lossy());
    let bubblewrap = [
        "bwrap",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--proc",
        "/proc",
        "--tmpfs",
        "/tmp",
        "--bind",
        here,
        here,
        "--unshare-all",
        "--die-with-parent",
        "--",
    ];
    let sandlock = ["sandlock", "run", "-r", "/", "-w", here, "-w", "/tmp", "-w", "/dev/null", "--"];
    let mut commands = vec![
        site.command(folder, words),
        site.wrap(folder, workload.flags, words),
        site.command(folder, &[&bubblewrap, words].concat()),
    ];
    if time(&mut site.command(folder, &["sandlock", "--help"])).is_ok() {
        commands.push(site.command(folder, &[&sandlock, words].concat()));
    }
    let reset = || -> Result {
        ["scratch", "out"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        if !workload.output.is_empty() && folder.join(workload.output).exists() {
            fs::remove_dir_all(folder.join(workload.output))?;
            time(&mut site.command(folder, &["sync", "-f", "."]))?;
        }
        Ok(())
    };
    let medians = interleaved(&mut commands, rounds, &reset)?;
    let cell = |index: usize| {
        medians.get(index).map_or("not installed".to_owned(), |seconds| {
            format!("{:.2}x ({:.1} ms)", seconds / medians[0], seconds * 1e3)
        })
    };
    println!("| {} | {:.1} ms | {} | {} | {} |", workload.name, medians[0] * 1e3, cell(1), cell(2), cell(3));
    Ok(Row { name: workload.name, planlock: medians[1] / medians[0], bubblewrap: medians[2] / medians[0] })
}

fn write_projects(folder: &Path) -> Result {
    let modules: String = (0..3).map(|n| format!("pub fn f{n}(v: &[u64]) -> String {{ format!(\"{{:?}}\", v.iter().map(|x| ([*x; {n}], x)).collect::<std::collections::BTreeMap<_, _>>()) }}\n")).collect();
    let files = [
        (
            "main.cpp",
            "#include <filesystem>\n#include <iostream>\n#include <map>\nint main(int, char **v) { std::map<std::filesystem::path, int> m{{v[0], 1}}; std::cout << m.begin()->first; }\n",
        ),
        ("Cargo.toml", "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("Cargo.lock", "version = 4\n\n[[package]]\nname = \"sample\"\nversion = \"0.1.0\"\n"),
        ("src/lib.rs", &modules),
        (
            "test_sums.py",
            "import pytest\n\n@pytest.mark.parametrize('n', range(500))\ndef test_sum(n):\n    assert sum(range(n * 200)) == n * 200 * (n * 200 - 1) // 2\n",
        ),
    ];
    fs::create_dir_all(folder.join("src"))?;
    Ok(files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?)
}
