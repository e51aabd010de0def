//! The layout of every product crate: no import cycle, and each type's methods in one file.
//!
//! A path counts as an import of the file that defines its item, through any `use` or `pub use` on the way.
//! So nothing imports a file that only declares modules and re-exports from them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};
use walkdir::WalkDir;

const NOT_PRODUCT: [&str; 4] = ["target", "fuzz", "integration-tests", "xtask"];

/// A module's or an item's names from the crate's root.
type Name = Vec<String>;
type Graph = BTreeMap<Name, BTreeSet<Name>>;

/// What one file declares and mentions. An inline module counts as part of its file.
#[derive(Default)]
struct Source {
    defined: BTreeSet<String>,
    imports: BTreeMap<String, Name>,
    globs: Vec<Name>,
    mentions: Vec<Name>,
    /// The types that have an inherent `impl` here.
    implemented: Vec<Name>,
    inline_depth: usize,
}

fn names_of(path: &syn::Path) -> Name {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl Source {
    /// Inside an inline module, the first `super` is this file.
    fn as_from_file(&self, path: Name) -> Name {
        let inner: usize = path.iter().take(self.inline_depth).take_while(|part| *part == "super").count();
        path[inner..].to_vec()
    }

    fn import(&mut self, mut path: Name, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                return self.import([path, vec![step.ident.to_string()]].concat(), &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.globs.push(self.as_from_file(path)),
            UseTree::Name(name) => (name.ident.to_string(), None),
            UseTree::Rename(rename) => (rename.ident.to_string(), Some(rename.rename.to_string())),
        };
        path.extend((last != "self").then_some(last));
        let (name, path) = (alias.or(path.last().cloned()).unwrap_or_default(), self.as_from_file(path));
        self.mentions.push(path.clone());
        self.imports.entry(name).or_insert(path);
    }
}

impl Visit<'_> for Source {
    fn visit_item(&mut self, item: &Item) {
        let name: Option<&syn::Ident> = match item {
            Item::Const(it) => Some(&it.ident),
            Item::Enum(it) => Some(&it.ident),
            Item::Fn(it) => Some(&it.sig.ident),
            Item::Macro(it) => it.ident.as_ref(),
            Item::Static(it) => Some(&it.ident),
            Item::Struct(it) => Some(&it.ident),
            Item::Trait(it) => Some(&it.ident),
            Item::Type(it) => Some(&it.ident),
            Item::Union(it) => Some(&it.ident),
            Item::Mod(it) => it.content.as_ref().map(|_| &it.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        match item {
            Item::Use(it) => return self.import(Name::new(), &it.tree),
            Item::Impl(it) if it.trait_.is_none() => {
                if let syn::Type::Path(own) = &*it.self_ty {
                    self.implemented.push(self.as_from_file(names_of(&own.path)));
                }
            }
            _ => {}
        }
        let deeper: usize = matches!(item, Item::Mod(_)).into();
        self.inline_depth += deeper;
        visit::visit_item(self, item);
        self.inline_depth -= deeper;
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Name = self.as_from_file(names_of(path));
        // A lone lower-case name is a variable, unless a `use` has counted it already.
        if names.len() > 1 || names.first().is_some_and(|name| name.starts_with(char::is_uppercase)) {
            self.mentions.push(names);
        }
        visit::visit_path(self, path);
    }

    /// `syn` leaves a macro's arguments as tokens. Most are expressions.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let parser = syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated;
        call.parse_body_with(parser).iter().flatten().for_each(|argument| self.visit_expr(argument));
    }
}

struct Crate(BTreeMap<Name, Source>);

impl Crate {
    /// Takes each file's path from `src`, and its text.
    fn parse(files: impl IntoIterator<Item = (PathBuf, String)>) -> Self {
        let parse = |(file, text): (PathBuf, String)| {
            let parts: Name = file.with_extension("").iter().map(|part| part.to_string_lossy().into_owned()).collect();
            let mut source = Source::default();
            source.visit_file(&syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display())));
            (parts.into_iter().filter(|part| part != "mod" && part != "lib").collect(), source)
        };
        Self(files.into_iter().map(parse).collect())
    }

    fn read(src: &Path) -> Self {
        let files = WalkDir::new(src).into_iter().map(|entry| entry.unwrap().into_path());
        let files = files.filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
        Self::parse(files.map(|file| (file.strip_prefix(src).unwrap().to_owned(), fs::read_to_string(file).unwrap())))
    }

    /// The module that `path` leads to from `module`, and the item in it. `None` for another crate's.
    fn resolve(&self, module: &[String], path: &[String], hops_left: u8) -> Option<(Name, Option<String>)> {
        let Some((first, rest)) = path.split_first() else { return Some((module.to_vec(), None)) };
        let (source, child) = (self.0.get(module)?, [module, &path[..1]].concat());
        let through =
            |way: &[String], rest: &[String]| self.resolve(module, &[way, rest].concat(), hops_left.checked_sub(1)?);
        match first.as_str() {
            "crate" => self.resolve(&[], rest, hops_left),
            "self" => self.resolve(module, rest, hops_left),
            "super" => self.resolve(module.split_last()?.1, rest, hops_left),
            // A function may share its name with a module.
            _ if self.0.contains_key(&child) && !(rest.is_empty() && source.defined.contains(first)) => {
                self.resolve(&child, rest, hops_left)
            }
            _ if source.defined.contains(first) => Some((module.to_vec(), Some(first.clone()))),
            _ => match source.imports.get(first) {
                Some(way) => through(way, rest),
                None => source.globs.iter().filter(|way| way.first() != Some(first)).find_map(|way| through(way, path)),
            },
        }
    }

    /// Each file with the file of an item that it mentions.
    fn imports(&self) -> BTreeSet<(Name, Name)> {
        let mut imports: BTreeSet<(Name, Name)> = BTreeSet::new();
        for (module, source) in &self.0 {
            let items = source.mentions.iter().filter_map(|path| self.resolve(module, path, 6));
            imports
                .extend(items.filter(|(to, item)| item.is_some() && to != module).map(|(to, _)| (module.clone(), to)));
        }
        imports
    }

    fn problems(&self) -> BTreeSet<String> {
        let (mut files, mut siblings) = (Graph::new(), Graph::new());
        for (from, to) in self.imports() {
            let shared: usize = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
            if let Some((one, other)) = from.get(..=shared).zip(to.get(..=shared)) {
                siblings.entry(one.to_vec()).or_default().insert(other.to_vec());
            }
            files.entry(from).or_default().insert(to);
        }
        let mut homes: BTreeMap<(Name, Option<String>), BTreeSet<String>> = BTreeMap::new();
        for (module, source) in &self.0 {
            for own in source.implemented.iter().filter_map(|path| self.resolve(module, path, 6)) {
                homes.entry(own).or_default().insert(shown(module));
            }
        }
        let spread = homes.into_iter().filter(|(_, files)| files.len() > 1);
        let spread = spread.map(|((_, name), files)| format!("{} has methods in {files:?}", name.unwrap_or_default()));
        cycles(&files).chain(cycles(&siblings)).map(|cycle| format!("cycle: {cycle}")).chain(spread).collect()
    }
}

fn shown(module: &Name) -> String {
    if module.is_empty() { "crate".to_owned() } else { module.join("::") }
}

/// The shortest cycle through each node that is on one, from its least name.
fn cycles(graph: &Graph) -> impl Iterator<Item = String> {
    graph.keys().filter_map(|start| {
        let mut seen: BTreeSet<&Name> = BTreeSet::new();
        let mut ways: std::collections::VecDeque<Vec<&Name>> = [vec![start]].into();
        while let Some(mut way) = ways.pop_front() {
            let next: Vec<&Name> = graph.get(*way.last()?).into_iter().flatten().collect();
            if next.contains(&start) {
                let least: usize = (0..way.len()).min_by_key(|index| way[*index])?;
                way.rotate_left(least);
                return Some(way.iter().chain(&way[..1]).map(|name| shown(name)).collect::<Vec<_>>().join(" -> "));
            }
            ways.extend(next.into_iter().filter(|name| seen.insert(name)).map(|name| [&way[..], &[name]].concat()));
        }
        None
    })
}

#[test]
fn product_crates_have_no_import_cycle_and_no_type_spread_over_files() {
    let root: &Path = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let is_searched = |name: &str| !name.starts_with('.') && !NOT_PRODUCT.contains(&name) && name != "examples";
    let entries = WalkDir::new(root).min_depth(1).into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name().to_str().is_some_and(is_searched)).flatten();
    let manifests = entries.filter(|entry| entry.file_name() == "Cargo.toml");
    let sources: Vec<PathBuf> =
        manifests.map(|entry| entry.path().with_file_name("src")).filter(|src| src.join("lib.rs").exists()).collect();
    assert!(sources.len() >= 6, "{sources:?}");
    let problems_in = |src: &PathBuf| {
        let name: String = src.strip_prefix(root).unwrap().display().to_string();
        Crate::read(src).problems().into_iter().map(move |problem| format!("{name}: {problem}"))
    };
    let problems: Vec<String> = sources.iter().flat_map(problems_in).collect();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

fn problems_of(files: &[(&str, &str)]) -> Vec<String> {
    let files = files.iter().chain(&[("lib.rs", "")]).map(|(file, text)| (file.into(), (*text).to_owned()));
    Crate::parse(files).problems().into_iter().collect()
}

#[test]
fn a_cycle_is_found_through_a_re_export_and_a_macro() {
    let files: [(&str, &str); 3] = [
        ("a/mod.rs", "pub use one::One;"),
        ("a/one.rs", "pub struct One; fn f() { vec![super::Two]; }"),
        ("a/two.rs", "pub struct Two(crate::a::One);"),
    ];
    assert_eq!(problems_of(&files), [""; 0]);
    let with_two: (&str, &str) = ("a/mod.rs", "pub use one::One; pub use two::*;");
    assert_eq!(problems_of(&[with_two, files[1], files[2]]), ["cycle: a::one -> a::two -> a::one"]);
}

#[test]
fn a_cycle_between_modules_is_found_where_their_files_have_none() {
    let files: [(&str, &str); 4] = [
        ("a/mod.rs", "pub struct Low;"),
        ("a/high.rs", "use crate::b::Middle;"),
        ("b.rs", "pub struct Middle(crate::a::Low);"),
        ("c.rs", "use crate::a::Low;"),
    ];
    assert_eq!(problems_of(&files), ["cycle: a -> b -> a"]);
}

#[test]
fn methods_in_a_second_file_are_found() {
    let files: [(&str, &str); 2] =
        [("a.rs", "pub struct One; impl One {}"), ("b.rs", "use crate::a::One; impl One {}")];
    assert_eq!(problems_of(&files), [r#"One has methods in {"a", "b"}"#]);
}
