//! Names the saves that a task cannot go on from, so that none is passed over in silence.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Saves;
use crate::files::disk;
use crate::task::{ResidueType, Work};

const ENDINGS: [&str; 8] = ["owl", "prp", "ll", "cert", "p1", "p1final", "p2", "cls"];
/// CUDALucas and gpuowl 1 put `c`, `t` or `s` before the exponent, and Prime95 `p` or `m`.
const LETTERS: [char; 5] = ['c', 't', 's', 'p', 'm'];

impl Saves {
    pub fn mention_unused_files(&self) {
        if self.is_confirmation {
            // It is meant to pass over every other test's saves.
            return;
        }
        let usable_for = |work| -> Vec<_> {
            Self { work, ..self.clone() }.all_files().unwrap_or_default().into_iter().map(|file| file.path).collect()
        };
        let found = find(&self.dir, self.exponent).unwrap_or_default();
        let (own, of_tests) =
            (usable_for(self.work), [Work::Prp(ResidueType::Fermat), Work::Ll].map(usable_for).concat());
        let work = self.work.name();
        for path in found.iter().filter(|path| !own.contains(path)) {
            let name = path.display();
            if !of_tests.contains(path) {
                log::warn!("{name} is left alone: it is damaged, or not a save that the {work} can go on from");
            } else if matches!(self.work, Work::Prp(_) | Work::Ll) {
                log::info!("{name} is left alone: it is a save of another kind of test than the {work}");
            }
        }
    }
}

/// The files for this exponent, wherever any release of PRPLL, gpuowl, CUDALucas or Prime95 keeps them.
fn find(dir: &Path, exponent: u32) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let own_folders = ["", "ll-", "cert-"].map(|prefix| dir.join(format!("{prefix}{exponent}")));
    for folder in [dir.to_owned(), dir.join("savefiles")].iter().chain(&own_folders).filter(|path| is_folder(path)) {
        let is_wanted = |name: &str| is_save_of(exponent, name) || own_folders.contains(folder) && has_ending(name);
        let files = disk::list(folder)?.into_iter().filter(|(name, path)| is_wanted(name) && path.is_file());
        found.extend(files.map(|(_, path)| path));
    }
    Ok(found)
}

fn is_folder(path: &Path) -> bool {
    path.as_os_str().is_empty() || path.is_dir()
}

fn is_save_of(exponent: u32, name: &str) -> bool {
    let starts_with_exponent =
        |text: &str| text.split(['.', '-']).next().is_some_and(|digits| digits.parse() == Ok(exponent));
    match name.strip_prefix(LETTERS) {
        Some(rest) => starts_with_exponent(rest) && !rest.ends_with(".proof") && !rest.ends_with(".cert"),
        None => starts_with_exponent(name) && has_ending(name),
    }
}

fn has_ending(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(ending)))
}

#[test]
fn saves_are_told_from_other_files() {
    for name in ["10007.owl", "10007-prev.owl", "10007.p1.owl", "c10007", "t10007.ll", "s10007.500.0a1b", "p0010007"] {
        assert!(is_save_of(10007, name), "{name}");
    }
    for name in ["10007", "100070.owl", "110007.owl", "c100071", "M10007.cert", "10007-4.proof", "10007.txt"] {
        assert!(!is_save_of(10007, name), "{name}");
    }
}
