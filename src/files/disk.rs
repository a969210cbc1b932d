//! Changes to the disk that survive a kill or a power cut: each is on the disk, whole, when its call returns.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Replaces the file, or leaves it as it was. If it is a link, the file that it leads to is replaced.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = &follow_links(path);
    let temporary = with_suffix(path, ".new");
    replace(&temporary, path, bytes, || copy_access(path, &temporary))
}

/// Replaces a file that only its owner may read, as `write_atomically` does. On Windows it has the rights of its folder.
pub fn write_privately(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = &follow_links(path);
    let (temporary, mut options) = (with_suffix(path, ".new"), OpenOptions::new());
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    remove(&temporary)?;
    change(&temporary, "create", || options.write(true).create_new(true).open(&temporary))?;
    replace(&temporary, path, bytes, || copy_owner(path, &temporary))
}

pub fn write_by_way_of(temporary: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    replace(temporary, path, bytes, || {})
}

fn replace(temporary: &Path, path: &Path, bytes: &[u8], before_renaming: impl FnOnce()) -> Result<()> {
    let written = write(temporary, bytes).map(|()| before_renaming()).and_then(|()| rename(temporary, path));
    if written.is_err() {
        // A part of a file only takes up the room that the next attempt needs.
        let _ = remove(temporary);
    }
    written
}

/// Gives a file's replacement the same owner and rights, so that whoever made the file can still use it.
///
/// Failures are ignored, because not every file system has these, and not every user may change them.
pub fn copy_access(old: &Path, new: &Path) {
    copy_owner(old, new);
    if let Ok(old) = fs::metadata(old)
        && !old.permissions().readonly()
    {
        let _ = fs::set_permissions(new, old.permissions());
    }
}

#[cfg(unix)]
fn copy_owner(old: &Path, new: &Path) {
    use std::os::unix::fs::{MetadataExt, chown};

    if let Ok(old) = fs::metadata(old) {
        // Only root may change the user, but a member of the group may change the group.
        let _ = chown(new, None, Some(old.gid()));
        let _ = chown(new, Some(old.uid()), None);
    }
}

/// Does nothing, because on Windows a new file has the rights of its folder.
#[cfg(not(unix))]
fn copy_owner(_old: &Path, _new: &Path) {}

/// Writes in place, creating the folder if need be. The name is durable only after a `rename` or `sync_folder`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    create_folder(folder_of(path))?;
    // These are two changes, because a kill can come between them and leave an empty file.
    let mut file = change(path, "write", || File::create(path))?;
    change(path, "write", || file.rewind().and_then(|()| file.write_all(bytes)).and_then(|()| file.sync_all()))
}

/// Adds to the file, or leaves it as long as it was. Programs that watch the file see it closed after a write.
pub fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    change(path, "append to", || {
        let mut file = OpenOptions::new().create(true).append(true).open(path)?;
        let length = file.metadata()?.len();
        // Windows does not let a handle that appends shorten its file.
        let undo = || OpenOptions::new().write(true).open(path)?.set_len(length);
        file.write_all(bytes).inspect_err(|_| drop(undo()))?;
        file.sync_all()
    })?;
    sync_folder(folder_of(path))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    create_folder(folder_of(to))?;
    change(to, "replace", || fs::rename(from, to))?;
    sync_folder(folder_of(to))?;
    if folder_of(from) == folder_of(to) { Ok(()) } else { sync_folder(folder_of(from)) }
}

/// Deletes a file if it is there.
pub fn remove(path: &Path) -> Result<()> {
    change(path, "delete", || if_present(fs::remove_file(path)).map(drop))
}

pub fn remove_durably(path: &Path) -> Result<()> {
    remove(path)?;
    sync_folder(folder_of(path))
}

/// Deletes files, and folders that are empty when their turn comes. A file that cannot be deleted gets a warning.
pub fn discard(paths: &[PathBuf]) {
    for path in paths {
        if path.is_dir() {
            let _ = change(path, "delete", || fs::remove_dir(path));
        } else if let Err(error) = remove(path) {
            log::warn!("{error:#}; it is no longer needed");
        }
    }
    let mut folders: Vec<_> = paths.iter().map(|path| folder_of(path)).collect();
    folders.dedup();
    for folder in folders {
        let _ = sync_folder(folder);
    }
}

pub fn create_folder(folder: &Path) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    change(folder, "create", || fs::create_dir_all(folder))?;
    sync_folder(folder_of(folder))
}

#[cfg(unix)]
pub fn sync_folder(folder: &Path) -> Result<()> {
    change(folder, "sync", || match File::open(folder)?.sync_all() {
        // Some network file systems have no such operation.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        other => other,
    })
}

/// Does nothing, because Windows cannot sync a folder. NTFS logs changes to names in their order.
#[cfg(not(unix))]
pub fn sync_folder(_folder: &Path) -> Result<()> {
    Ok(())
}

/// Reads the whole file, or returns None if there is none. A file of more than `limit` bytes is an error.
pub fn read(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let bytes = read_start(path, limit + 1)?;
    let fits = bytes.as_ref().is_none_or(|bytes| bytes.len() as u64 <= limit);
    ensure!(fits, "{} is larger than the limit of {limit} bytes; split it or move it away", path.display());
    Ok(bytes)
}

/// Reads at most `length` bytes of the file, or returns None if there is none.
pub fn read_start(path: &Path, length: u64) -> Result<Option<Vec<u8>>> {
    let read = |file: File| {
        let mut bytes = Vec::with_capacity(file.metadata()?.len().min(length) as usize);
        file.take(length).read_to_end(&mut bytes).map(|_| bytes)
    };
    if_present(File::open(path).and_then(read)).with_context(|| format!("cannot read {}", path.display()))
}

/// The length of a file, which is 0 if the file is missing.
pub fn length(path: &Path) -> Result<u64> {
    let file = if_present(fs::metadata(path)).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(file.map_or(0, |file| file.len()))
}

/// The entries of a folder whose names are text, in order of name. A missing folder has none.
pub fn list(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entries = fs::read_dir(Path::new(".").join(folder)).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let entries = if_present(entries).with_context(|| format!("cannot list {}", folder.display()))?;
    let named = |entry: fs::DirEntry| Some((entry.file_name().into_string().ok()?, folder.join(entry.file_name())));
    let mut entries: Vec<_> = entries.into_iter().flatten().filter_map(named).collect();
    entries.sort();
    Ok(entries)
}

/// The path that a symbolic link leads to, which need not exist. Any other path stays as it is.
pub fn follow_links(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Makes one change to the disk. All changes pass through here, so errors get their remedy and tests can make any fail.
pub fn change<T>(path: &Path, verb: &str, operation: impl FnMut() -> io::Result<T>) -> Result<T> {
    #[cfg(test)]
    let operation = super::testing::with_faults(operation);
    retry_while_in_use(operation).map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                " (the disk is full; free some space)"
            }
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => " (make it and its folder writable)",
            _ => "",
        };
        anyhow::Error::new(error).context(format!("cannot {verb} {}{remedy}", path.display()))
    })
}

/// Tries again for five seconds on Windows, where a file that an editor or a virus scanner has open cannot be replaced or deleted for a moment.
fn retry_while_in_use<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    let retries = if cfg!(windows) { 50 } else { 0 };
    for _ in 0..retries {
        match operation() {
            Err(error) if matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION)) => {
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
            other => return other,
        }
    }
    operation()
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_link_its_owner_and_its_rights() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

    let dir = tempfile::tempdir().unwrap();
    let (file, link) = (dir.path().join("file"), dir.path().join("link"));
    fs::write(&file, "old").and_then(|()| symlink("file", &link)).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o660)).unwrap();
    // Only root may give a file away, so for other users the owner that has to be kept is their own.
    let is_root = fs::metadata(&file).unwrap().uid() == 0;
    assert_eq!(chown(&file, Some(1234), Some(5678)).is_ok(), is_root);
    let access = || fs::metadata(&file).map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
    let before = access();
    write_atomically(&link, b"new").unwrap();
    assert_eq!((access(), fs::read(&file).unwrap(), link.is_symlink()), (before, b"new".into(), true));
}
