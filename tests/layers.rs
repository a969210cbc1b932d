//! The rule of imports in `docs/internals/architecture.md`, held against the source.

use std::fs;
use std::path::{Path, PathBuf};

/// The crate's layers from the top down. A module may import only from the rows below its own.
const CRATE: &[&str] = &[
    "cli",
    "app",
    "primenet algo gpu",
    "files engine",
    "fft checkpoint task",
    "math stop troubles known_primes live per_worker",
];
/// The lower layers that a layer must still keep away from, so that it can be tested and understood without them.
const KEPT_APART: &[(&str, &str)] = &[("algo", "files"), ("gpu", "files"), ("primenet", "engine"), ("files", "fft")];
const APP: &[&str] = &[
    "workers", "commands", "primenet", "job", "watch", "sharing", "events", "failure", "settings", "engines", "process",
];
const GPU: &[&str] = &["engine memory_test", "compile", "device", "driver", "plan"];

fn source_files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.with_extension("rs")] };
    entries.flat_map(|entry| source_files(&entry.unwrap().path())).filter(|file| file.is_file()).collect()
}

/// The modules beside `module` that its code names, other than in tests. `parent` is the path of the module above it.
fn imports(parent: &str, module: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(parent.replacen("crate", "src", 1).replace("::", "/"));
    let files = source_files(&folder.join(module));
    assert!(files.iter().any(|file| file.is_file()), "there is no module {parent}::{module}");
    let mut found = Vec::new();
    for file in files.into_iter().filter(|file| !file.strip_prefix(&folder).unwrap().to_string_lossy().contains("test"))
    {
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[test]").next().unwrap().split("mod tests {").next().unwrap();
        let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let is_top = [folder.join(module).with_extension("rs"), folder.join(module).join("mod.rs")].contains(&file);
        for prefix in [format!("{parent}::")].into_iter().chain(is_top.then(|| "super::".into())) {
            for rest in code.split(&prefix).skip(1) {
                let list = rest
                    .strip_prefix('{')
                    .map_or(vec![rest], |list| list.split('}').next().unwrap().split(',').collect());
                let name =
                    |item: &str| item.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().into();
                found.extend(list.into_iter().map(|item| (file.clone(), name(item))));
            }
        }
    }
    found
}

#[test]
fn every_module_imports_only_from_the_layers_below_it() {
    let mut faults = Vec::new();
    for (parent, rows) in [("crate", CRATE), ("crate::app", APP), ("crate::gpu", GPU)] {
        let row_of = |module: &str| rows.iter().position(|row| row.split(' ').any(|name| name == module));
        for module in rows.iter().flat_map(|row| row.split(' ')) {
            for (file, name) in imports(parent, module).into_iter().filter(|(_, name)| name != module) {
                let is_kept_apart = parent == "crate" && KEPT_APART.contains(&(module, &name));
                if row_of(&name).is_some_and(|row| Some(row) <= row_of(module)) || is_kept_apart {
                    faults.push(format!("{} imports {name}", file.display()));
                }
            }
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(parent.replacen("crate", "src", 1).replace("::", "/"));
        for entry in fs::read_dir(folder).unwrap() {
            let name = entry.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned();
            if row_of(&name).is_none() && !["lib", "main", "mod"].contains(&&*name) {
                faults.push(format!("{parent}::{name} is in no layer"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
