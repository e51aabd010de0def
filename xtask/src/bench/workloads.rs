//! The real work that is measured, each with its target.

use super::comparison::{Baseline, HEADING, Row, Workload, compare};
use super::site::Site;
use crate::shell::Result;
use std::fs;
use std::path::PathBuf;

pub const FILES: usize = 20_000;
/// Of the parallel build.
const SOURCES: usize = 40;
const SCRATCH: &[&str] = &["--write", "scratch/"];

pub fn measure(site: &Site, [startup, files, builds, parallel]: [bool; 4]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    if startup || files || builds || parallel {
        println!("{HEADING}");
    }
    if startup {
        for workload in starts() {
            compare(site, &projects(site)?, &workload, site.rounds * 30)?;
        }
    }
    if files {
        for workload in file_work() {
            rows.push(compare(site, &site.workspace("large", FILES)?, &workload, site.rounds)?);
        }
    }
    let built = build_work().into_iter().filter(|_| builds).chain(parallel_work().into_iter().filter(|_| parallel));
    for workload in built {
        rows.push(compare(site, &projects(site)?, &workload, site.rounds)?);
    }
    Ok(rows)
}

fn starts() -> [Workload<'static>; 3] {
    let start = Workload { words: &["true"], baseline: Baseline::Bubblewrap, target: Some(1.0), ..Workload::default() };
    [
        Workload { name: "`wrap -- true`", floor: Some("all"), ..start },
        Workload {
            name: "the same with `c` and a writable folder",
            flags: &["--profile", "c", "--write", "scratch/"],
            ..start
        },
        Workload { name: "the same with `rust`", flags: &["--profile", "rust", "--write", "scratch/"], ..start },
    ]
}

/// Only one file matches. With no output wanted, grep would leave a file at its first match.
pub fn grep() -> Workload<'static> {
    let words = &["grep", "-r", "line 19999", "tree"];
    Workload { name: "`grep -r`, every read witnessed", words, floor: Some("all"), ..Workload::default() }
}

pub fn greps() -> Workload<'static> {
    let words = &["sh", "-c", "for n in 1 2 3 4 5 6; do grep -r 'line 19999' tree & done; wait"];
    Workload { name: "six such greps at once", words, ..grep() }
}

/// Unlike grep, cat opens each file by its whole path and follows links.
pub fn cat() -> Workload<'static> {
    let words = &["sh", "-c", "find tree -type f | xargs cat"];
    Workload { name: "`find` and `cat`", words, floor: Some("all"), ..Workload::default() }
}

pub fn scratch_copy() -> Workload<'static> {
    Workload {
        name: "`cp -r` into scratch space",
        flags: SCRATCH,
        words: &["cp", "-r", "tree", "scratch/copy"],
        reset: Some("rm -rf scratch/copy"),
        floor: Some("all"),
        ..Workload::default()
    }
}

pub fn brokered_copy() -> Workload<'static> {
    Workload {
        name: "`cp -r` into a brokered folder",
        flags: &["--write", "out/"],
        words: &["cp", "-r", "tree", "out/copy"],
        reset: Some("rm -rf out/copy"),
        floor: Some("brokered"),
        ..Workload::default()
    }
}

fn file_work() -> [Workload<'static>; 7] {
    let unwatched =
        Workload { name: "`grep -r`, `--reads block`", flags: &["--reads", "block"], floor: Some("writes"), ..grep() };
    let edit = Workload {
        name: "`sed -i` on 2,000 files, each saved and synced",
        flags: &["--write", "out/"],
        words: &["sh", "-c", "sed -i s/line/row/ out/copy/*/*"],
        reset: Some("rm -rf out/copy && mkdir out/copy && cp -r tree/[12]? out/copy"),
        ..Workload::default()
    };
    [grep(), greps(), unwatched, cat(), scratch_copy(), brokered_copy(), edit]
}

pub fn build_work() -> [Workload<'static>; 3] {
    let build = Workload { target: Some(1.05), ..Workload::default() };
    [
        Workload {
            name: "a C++ compile",
            flags: SCRATCH,
            words: &["c++", "-O2", "-c", "main.cpp", "-o", "scratch/main.o"],
            floor: Some("all"),
            ..build
        },
        Workload {
            name: "`cargo build`",
            flags: &["--profile", "rust"],
            words: &["cargo", "build", "--offline", "--release"],
            reset: Some("rm -rf target/release"),
            ..build
        },
        Workload {
            name: "a pytest run",
            flags: &["--profile", "python"],
            words: &["pytest", "-q", "test_sums.py"],
            ..build
        },
    ]
}

pub fn parallel_work() -> [Workload<'static>; 2] {
    let make = Workload { flags: SCRATCH, floor: Some("all"), target: Some(1.3), ..Workload::default() };
    let make = Workload { has_floor_with_paths: true, ..make };
    [
        Workload { name: "`make -j2`, 40 tiny C files", words: &["make", "-j2", "--always-make"], ..make },
        Workload { name: "`make -j8`, the same files", words: &["make", "-j8", "--always-make"], ..make },
    ]
}

pub fn projects(site: &Site) -> Result<PathBuf> {
    let folder: PathBuf = site.workspace("projects", 0)?;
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
            "Makefile",
            "all: $(patsubst src/%.c,scratch/%.o,$(wildcard src/*.c))\nscratch/%.o: src/%.c\n\tcc -O2 -c $< -o $@\n",
        ),
        (
            "test_sums.py",
            "import pytest\n\n@pytest.mark.parametrize('n', range(500))\ndef test_sum(n):\n    assert sum(range(n * 200)) == n * 200 * (n * 200 - 1) // 2\n",
        ),
    ];
    fs::create_dir_all(folder.join("src"))?;
    for n in 0..SOURCES {
        let text = format!(
            "#include <stdio.h>\n#include <stdlib.h>\nvoid f{n}(char *s) {{ printf(\"%ld\", atol(s) * {n}); }}\n"
        );
        fs::write(folder.join(format!("src/{n}.c")), text)?;
    }
    files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    Ok(folder)
}
