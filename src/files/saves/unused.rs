//! Names the saves that a task cannot go on from, so that none is passed over in silence.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Saves;
use crate::files::disk;
use crate::task::{ResidueType, Work};

const ENDINGS: [&str; 9] = ["owl", "prp", "ll", "cert", "p1", "p1final", "p1prp", "p2", "cls"];
/// The letters before the exponent in a save's name. CUDALucas and gpuowl 1 use the first three, and Prime95 the rest.
const LETTERS: [char; 8] = ['c', 't', 's', 'p', 'm', 'e', 'f', 'n'];
/// The words before the exponent in the names of the folders that we or other programs write saves to.
const FOLDER_PREFIXES: [&str; 7] = ["", "ll-", "cert-", "pm1-", "p1-", "p2-", "p1prp-"];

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

/// The files and folders of saves whose exponents are not `is_known`, one for each exponent.
pub fn saves_without_work(dir: &Path, is_known: impl Fn(u32) -> bool) -> Vec<(u32, PathBuf)> {
    let has_saves =
        |path: &Path| path.is_file() || disk::list(path).is_ok_and(|all| all.iter().any(|(name, _)| has_ending(name)));
    let found: BTreeMap<_, _> = list(dir).unwrap_or_default().into_iter().filter(|(_, path)| has_saves(path)).collect();
    found.into_iter().filter(|&(exponent, _)| !is_known(exponent)).collect()
}

/// The exponents that may have saves, judged by names alone.
pub fn exponents_with_saves(dir: &Path) -> HashSet<u32> {
    list(dir).unwrap_or_default().into_iter().map(|(exponent, _)| exponent).collect()
}

/// The files for this exponent, wherever any release of PRPLL, gpuowl, CUDALucas or Prime95 keeps them.
fn find(dir: &Path, exponent: u32) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for (_, path) in list(dir)?.into_iter().filter(|&(other, _)| other == exponent) {
        if path.is_dir() {
            let is_save = |name: &str| has_ending(name) || exponent_of_file(name) == Some(exponent);
            let saves = disk::list(&path)?.into_iter().filter(|(name, path)| is_save(name) && path.is_file());
            found.extend(saves.map(|(_, path)| path));
        } else {
            found.push(path);
        }
    }
    Ok(found)
}

/// The files and folders that are named like those for saves, each with its exponent.
fn list(dir: &Path) -> Result<Vec<(u32, PathBuf)>> {
    let of_cudalucas = disk::list(&dir.join("savefiles")).unwrap_or_default();
    let with_exponent = |(name, path): (String, PathBuf)| {
        let of_folder = || FOLDER_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)?.parse().ok());
        Some((if path.is_dir() { of_folder() } else { exponent_of_file(&name) }?, path))
    };
    Ok(disk::list(dir)?.into_iter().chain(of_cudalucas).filter_map(with_exponent).collect())
}

fn exponent_of_file(name: &str) -> Option<u32> {
    match name.strip_prefix(LETTERS) {
        Some(rest) if rest.ends_with(".proof") || rest.ends_with(".cert") => None,
        Some(rest) => prime95_exponent(rest.split(['.', '-']).next()?),
        None => name.split(['.', '-']).next()?.parse().ok().filter(|_| has_ending(name)),
    }
}

/// Reads plain digits, or Prime95's form of seven characters, whose first gives the millions in base 36.
fn prime95_exponent(text: &str) -> Option<u32> {
    let (millions, rest) = text.split_at_checked(1)?;
    let short = || Some(u32::from_str_radix(millions, 36).ok()? * 1_000_000 + rest.parse::<u32>().ok()?);
    if text.len() == 7 { short() } else { text.parse().ok() }
}

fn has_ending(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.iter().any(|known| known.eq_ignore_ascii_case(ending)))
}

#[test]
fn saves_are_told_from_other_files() {
    for name in ["10007.owl", "10007-prev.owl", "10007.p1.owl", "c10007", "t10007.ll", "s10007.500.0a1b", "p0010007"] {
        assert_eq!(exponent_of_file(name), Some(10007), "{name}");
    }
    for name in ["10007", "100070.owl", "110007.owl", "c100071", "M10007.cert", "10007-4.proof", "10007.txt"] {
        assert_ne!(exponent_of_file(name), Some(10007), "{name}");
    }
    assert_eq!(exponent_of_file("mP000003.bu"), Some(25_000_003));
}
