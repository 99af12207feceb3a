//! The table of `docs/architecture.md` covers every source file, and no module imports one above it.

use std::fs;
use std::path::{Path, PathBuf};

/// The table's modules, such as `src/engine/ops`, from the top down.
fn modules() -> Vec<PathBuf> {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let paths = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `src/")?.split('`').next());
    paths
        .map(|path| Path::new("src").join(path).with_extension(""))
        .collect()
}

/// Each source file within a folder, without its ending.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let within = |path: PathBuf| match path.extension() {
        None => sources(&path),
        Some(ending) => Vec::from_iter((ending == "rs").then(|| path.with_extension(""))),
    };
    paths.flat_map(within).collect()
}

/// The paths in a `use`, such as `a::b` and `a::c::d` in `a::{b, c::d}`.
fn paths(tree: &str) -> Vec<Vec<&str>> {
    let (mut all, mut path, mut depths) = (Vec::new(), Vec::new(), vec![0]);
    for piece in tree.split_inclusive(['{', '}', ',', ';']) {
        let (names, mark) = piece.split_at(piece.len() - 1);
        path.extend(
            names
                .split("::")
                .filter_map(|it| it.split_whitespace().next()),
        );
        if mark == "{" {
            depths.push(path.len());
            continue;
        }
        all.push(path.clone());
        depths.truncate(depths.len() - usize::from(mark == "}"));
        path.truncate(depths[depths.len() - 1]);
    }
    all
}

/// What a file imports outside its tests.
fn imports(code: &str) -> Vec<Vec<&str>> {
    let code = code.split("#[cfg(test)]").next().unwrap();
    let starts = ["\nuse ", "\npub use ", "\npub(crate) use "].into_iter();
    let trees = starts.flat_map(|start| code.split(start).skip(1));
    trees
        .flat_map(|it| paths(&it[..=it.find(';').unwrap()]))
        .collect()
}

#[test]
fn each_module_imports_only_those_below_it() {
    let (modules, root) = (modules(), fs::read_to_string("src/lib.rs").unwrap());
    let (exports, mut checked) = (imports(&root), 0);
    let row = |path: &Path| modules.iter().position(|it| path.starts_with(it));
    for file in sources(Path::new("src")) {
        let Some(own) = row(&file) else {
            assert!(
                ["lib", "main", "mod"].iter().any(|it| file.ends_with(it)),
                "{file:?} has no row"
            );
            continue;
        };
        let code = fs::read_to_string(file.with_extension("rs")).unwrap();
        let module = if file.ends_with("mod") {
            file.parent().unwrap()
        } else {
            &file
        };
        for import in imports(&code) {
            let target = match import[..] {
                ["crate", name, ref rest @ ..] => {
                    let exported = exports.iter().find(|it| it.last() == Some(&name));
                    PathBuf::from_iter(
                        [&["src"][..], exported.map_or(&[name][..], |it| it), rest].concat(),
                    )
                }
                ["super", ref rest @ ..] => module.with_file_name(rest.join("/")),
                _ => continue,
            };
            assert!(
                row(&target).is_none_or(|it| it >= own),
                "{file:?} imports {target:?}"
            );
            checked += usize::from(row(&target) > Some(own));
        }
    }
    assert!(checked > 500, "{checked}");
}
