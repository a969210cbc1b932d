//! A task's saves as the entries of an archive, which are named by their paths in the work folder.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Origin, SaveFile, Saves, foreign, owl_header};
use crate::task::Work;

impl Saves {
    /// The paths of all the saves that the task could go on from, without a check of their contents.
    pub fn paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.all_files()?.into_iter().map(|file| file.path).collect())
    }

    /// Passes on the name and the bytes of each sound save. Those of a test that has finished are not the task's.
    pub fn for_each_sound(mut self, mut visit: impl FnMut(String, &[u8]) -> Result<()>) -> Result<()> {
        self.newest()?;
        for path in self.paths()?.iter().filter(|&path| !self.passed_over.contains(path)) {
            let (name, bytes) = (self.name_in_archive(path), self.read(path)?);
            if self.place_for(&name, &bytes).is_ok_and(|place| place.is_some()) {
                visit(name, &bytes)?;
            }
        }
        Ok(())
    }

    /// The place for an archive's entry. It is None unless the task has saves of that name, and an error unless it is sound.
    pub fn place_for(&self, name: &str, bytes: &[u8]) -> Result<Option<PathBuf>> {
        let exponent = self.exponent;
        let in_header = owl_header(bytes).map_or(0, |(iteration, _)| iteration);
        let in_name = name.rsplit(['-', '.']).nth(1).and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let own = |middle: &str| self.folder().join(format!("{exponent}-{middle}.{}", self.extension()));
        let mut places = vec![
            SaveFile { path: own(&format!("{in_name:09}")), position: in_name, origin: Origin::Numbered },
            SaveFile { path: own("unverified"), position: in_header, origin: Origin::Unverified },
        ];
        if self.work.is_test() {
            let ending = if self.work == Work::Ll { "ll.owl" } else { "owl" };
            let stems =
                [format!("{exponent}"), format!("{exponent}-old"), format!("{exponent}-prev"), format!("{in_header}")];
            let folders = [self.dir.join(exponent.to_string()), self.dir.clone()];
            let paths =
                stems.iter().flat_map(|stem| folders.iter().map(move |folder| folder.join(format!("{stem}.{ending}"))));
            places.extend(paths.map(|path| SaveFile { path, position: in_header, origin: Origin::Gpuowl }));
        }
        if self.work == Work::Ll {
            let position = foreign::cudalucas_iteration(exponent, bytes).unwrap_or(0);
            let paths = ["c", "t"].map(|letter| self.dir.join(format!("{letter}{exponent}")));
            places.extend(paths.map(|path| SaveFile { path, position, origin: Origin::CudaLucas }));
        }
        let file = places.into_iter().find(|file| self.name_in_archive(&file.path) == name);
        file.map(|file| self.decode(&file, bytes).map(|saved| saved.path)).transpose()
    }

    fn name_in_archive(&self, path: &Path) -> String {
        path.strip_prefix(&self.dir).unwrap_or(path).to_string_lossy().replace('\\', "/")
    }
}
