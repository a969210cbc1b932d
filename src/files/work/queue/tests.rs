use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::files::testing::failing;
use crate::files::work::text::MAX_FILE_BYTES;
use crate::files::{FolderInUse, all_queued_tasks, disk, unread_work};
use crate::task::Work;

const AID: &str = "0123456789ABCDEF0123456789ABCDEF";
const NEVER: StopSignal = &|| false;

struct Dir(TempDir);

impl Dir {
    fn with(files: &[(&str, &str)]) -> Self {
        let dir = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            dir.write(name, text);
        }
        dir
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text.replace("AID", AID)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default().replace(AID, "AID")
    }

    fn names(&self) -> Vec<String> {
        disk::list(self.0.path()).unwrap().into_iter().map(|(name, _)| name).collect()
    }

    fn queues(&self, workers: u32, pool: Option<&Dir>) -> Vec<Queue> {
        let folder = Folder::lock(self.0.path()).unwrap();
        let pool = pool.map(|pool| pool.0.path().to_owned());
        let options =
            QueueOptions { smallest_first: false, max_exponent: 1_000_000, pool, troubles: Default::default() };
        let files = |worker| WorkerFiles::find(self.0.path(), worker, workers);
        (0..workers).map(|worker| Queue::new(folder.clone(), files(worker), options.clone())).collect()
    }

    fn queue(&self) -> Queue {
        self.queues(1, None).remove(0)
    }

    fn reported(&self, name: &str) -> Vec<u64> {
        let exponent = |line| serde_json::from_str::<Value>(line).unwrap()["exponent"].as_u64().unwrap();
        self.read(name).lines().map(exponent).collect()
    }
}

fn claim(queue: &Queue) -> Claim {
    let Next::Task(claim) = queue.next(NEVER).unwrap() else { panic!("no task") };
    claim
}

fn finish(queue: &Queue, claim: &Claim, status: &str, stop: StopSignal) -> Result<()> {
    let delete = vec![queue.folder.dir().join(format!("save-{}", claim.task.exponent))];
    let program = json!({"name": "prpll", "version": "0.1.0-rs"});
    let result =
        json!({"status": status, "exponent": claim.task.exponent, "worktype": "P-1", "b1": 9, "program": program});
    queue.finish(claim, &serde_json::from_value(result)?, &Cleanup { delete, ..Cleanup::default() }, stop)
}

fn is_disk_full(error: &anyhow::Error) -> bool {
    error.to_string().contains("the disk is full; free some space")
}

fn drain(queue: &Queue) -> Result<()> {
    while let Next::Task(claim) = queue.next(NEVER)? {
        finish(queue, &claim, "C", NEVER)?;
    }
    Ok(())
}

#[test]
fn names_come_as_a_set() {
    let dir = Dir::with(&[]);
    let results = |worker, workers| WorkerFiles::find(dir.0.path(), worker, workers).results;
    assert_eq!([results(0, 1), results(0, 2)], [dir.path("results.txt"), dir.path("results-0.txt")]);
    dir.write("worktodo.txt", "");
    assert_eq!([results(0, 2), results(1, 2)], [dir.path("results.txt"), dir.path("results-1.txt")]);
    dir.write("worktodo-0.txt", "");
    assert_eq!(WorkerFiles::find(dir.0.path(), 0, 1).log, dir.path("gpuowl-0.log"));
}

#[test]
fn additions_wait_for_the_numbered_file_once_it_exists() {
    let dir = Dir::with(&[("worktodo-0.add", "Test=127\n")]);
    let plain = dir.queue();
    assert_eq!(claim(&plain).task.exponent, 127);
    dir.write("worktodo-0.txt", "");
    dir.write("worktodo-0.add", "Test=521\n");
    drop(claim(&plain));
    drop(plain);

    let numbered = dir.queue();
    assert_eq!(claim(&numbered).task.exponent, 521);
    assert!(
        unread_work(dir.0.path(), &[WorkerFiles::find(dir.0.path(), 0, 1)])[0].starts_with("worktodo.txt has work")
    );
}

#[test]
fn lines_that_are_not_run_are_kept_and_counted_once() {
    let kept = "\u{feff}# mine\r\nFactor=127,60,61\r\nPRP=10005\r\nPRP=1000003\r\n";
    let dir = Dir::with(&[("worktodo.txt", &format!("{kept}prp=127\r\nTest=521\r\nPRP=607"))]);
    let queue = dir.queue();
    queue.skip(claim(&queue), "too slow");
    drain(&queue).unwrap();
    assert_eq!(dir.read("worktodo.txt"), format!("{kept}prp=127\r\n"));
    assert_eq!((dir.reported("results.txt"), queue.refused()), (vec![521, 607], 3));
}

#[test]
fn a_cert_goes_first_once_its_start_value_is_whole() {
    let dir = Dir::with(&[("worktodo.txt", "PRP=521\nPRP=89\nCert=AID,1,2,127,-1,9\n"), ("M127.cert", "short")]);
    let queue = dir.queue();
    queue.chooser().options.smallest_first = true;
    let running = claim(&queue);
    assert!(running.task.exponent == 89 && !queue.cert_is_waiting());
    dir.write("M127.cert", "sixteen bytes...");
    assert!(queue.cert_is_waiting());
    assert_eq!(claim(&queue).task.exponent, 127);
}

#[test]
fn the_aid_is_that_of_the_line_at_completion() {
    let dir = Dir::with(&[("worktodo.txt", "PRP=127\n")]);
    let queue = dir.queue();
    let running = claim(&queue);
    dir.write("worktodo.txt", "Test=127\nPRP=AID,1,2,127,-1,77,0\n");
    finish(&queue, &running, "P", NEVER).unwrap();
    assert!(dir.read("results.txt").contains(r#""aid":"AID""#));
    assert_eq!(dir.read("worktodo.txt"), "Test=127\n");
}

#[test]
fn p_minus_1_leaves_the_test_unless_it_finds_a_factor() {
    for (before, status, after) in [
        ("PRP=AID,1,2,67,-1,30,1.3\r\n", "NF", "PRP=AID,1,2,67,-1,30,0\r\n"),
        ("DoubleCheck=67,30,0\n", "NF", "DoubleCheck=67,30,1\n"),
        ("PRP=AID,1,2,67,-1,30,2\n", "F", ""),
        ("Pminus1=1,2,67,-1,9,99\nPminus1=1,2,67,-1,99,999\n", "NF", "Pminus1=1,2,67,-1,99,999\n"),
        ("Pfactor=AID,67\nPRP=AID,67\n", "NF", "PRP=AID,67\n"),
        ("Pfactor=AID,67\nPRP=AID,67\nTest=67\n", "F", "Test=67\n"),
    ] {
        let dir = Dir::with(&[("worktodo.txt", before)]);
        let queue = dir.queue();
        let running = claim(&queue);
        assert!(matches!(running.task.work, Work::Pm1(_)));
        assert!(matches!(queue.next(NEVER).unwrap(), Next::Busy));
        finish(&queue, &running, status, NEVER).unwrap();
        assert_eq!(dir.read("worktodo.txt"), after);
    }
}

#[test]
fn a_kill_at_any_moment_leaves_each_line_with_one_result() {
    for kill_at in 0.. {
        let dir = Dir::with(&[("worktodo.txt", "PRP=127\nPRP=127"), ("worktodo.add", "PRP=521\n"), ("save-521", "")]);
        let killed = dir.queue();
        if failing(kill_at..u32::MAX, move || drain(&killed)).is_none() {
            return assert!(kill_at > 50);
        }
        // Meanwhile the user asks for more of the same, and the second run is killed too.
        dir.write("worktodo.txt", &(dir.read("worktodo.txt") + "\nPRP=127\n"));
        dir.write("worktodo.add", &(dir.read("worktodo.add") + "\nPRP=521\n"));
        let killed = dir.queue();
        failing(kill_at % 23..u32::MAX, move || drain(&killed));

        drain(&dir.queue()).unwrap();
        let mut reported = dir.reported("results.txt");
        reported.sort();
        assert_eq!(reported, [127, 127, 127, 521, 521], "killed at {kill_at}");
        assert_eq!(dir.names(), [".prpll", "results.txt", "worktodo.txt"], "killed at {kill_at}");
    }
}

#[test]
fn a_disk_that_fills_at_any_moment_loses_and_repeats_nothing() {
    for full_at in 0.. {
        let dir = Dir::with(&[("worktodo.txt", "PRP=127\nPRP=127\n")]);
        let queue = dir.queue();
        let running = claim(&queue);
        let Some(first) = failing(full_at..full_at + 1, || finish(&queue, &running, "P", NEVER)) else {
            return assert!(full_at > 15);
        };
        if let Err(error) = first {
            assert!(is_disk_full(&error), "{error:#}");
            finish(&queue, &running, "P", NEVER).unwrap();
        }
        assert_eq!((dir.reported("results.txt"), &*dir.read("worktodo.txt")), (vec![127], "PRP=127\n"));
    }
}

#[test]
fn another_programs_lock_is_honoured_until_it_goes() {
    for lck in ["worktodo.txt.lck", "results.txt.lck"] {
        let dir = Dir::with(&[("worktodo.txt", "PRP=127\n"), (lck, "")]);
        let queue = dir.queue();
        let (running, released) = (claim(&queue), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(200));
                assert_eq!((&*dir.read("results.txt"), &*dir.read("worktodo.txt")), ("", "PRP=127\n"));
                released.store(true, Ordering::SeqCst);
                fs::remove_file(dir.path(lck)).unwrap();
            });
            finish(&queue, &running, "P", NEVER).unwrap();
            assert!(released.load(Ordering::SeqCst));
        });
    }
}

#[test]
fn a_stop_during_the_wait_keeps_the_result_for_the_next_start() {
    let dir = Dir::with(&[("worktodo.txt", "PRP=127\n"), ("worktodo.add", "PRP=521\n"), ("worktodo.txt.lck", "")]);
    let queue = dir.queue();
    assert!(finish(&queue, &claim(&queue), "P", &|| true).unwrap_err().is::<Stopped>());
    drop(queue);
    fs::remove_file(dir.path("worktodo.txt.lck")).unwrap();
    assert_eq!(claim(&dir.queue()).task.exponent, 521);
    assert_eq!(dir.reported("results.txt"), [127]);
}

#[test]
fn a_folder_has_one_owner_and_an_exponent_one_worker() {
    let dir = Dir::with(&[("worktodo-0.txt", "PRP=127\n"), ("worktodo-1.txt", "Test=127\n")]);
    let queues = dir.queues(2, None);
    assert!(Folder::lock(dir.0.path()).is_err_and(|error| error.is::<FolderInUse>()));
    let running = claim(&queues[0]);
    assert!(matches!(queues[1].next(NEVER).unwrap(), Next::Busy));
    drop(running);
    assert_eq!(claim(&queues[1]).task.work, Work::Ll);
    drop(queues);
    Folder::lock(dir.0.path()).unwrap();
}

#[test]
fn a_task_without_a_line_leaves_the_work_file_alone() {
    let dir = Dir::with(&[("worktodo.txt", "Test=AID,127\n")]);
    let queue = dir.queue();
    finish(&queue, &queue.folder.claim(Task::new(127, Work::Ll)).unwrap(), "P", NEVER).unwrap();
    assert_eq!((dir.reported("results.txt"), &*dir.read("worktodo.txt")), (vec![127], "Test=AID,127\n"));
}

#[test]
fn workers_in_two_folders_share_a_pool() {
    let exponents: Vec<_> = (100..400).filter(|&e| Task::new(e, Work::Ll).check().is_ok()).map(u64::from).collect();
    let lines: String = exponents.iter().map(|exponent| format!("Test={exponent}\n")).collect();
    let pool = Dir::with(&[("worktodo.txt", "ECM2=1\n"), ("worktodo.add", &lines)]);
    let dirs = [Dir::with(&[]), Dir::with(&[])];
    thread::scope(|scope| {
        for queue in dirs.iter().flat_map(|dir| dir.queues(2, Some(&pool))) {
            scope.spawn(move || drain(&queue).unwrap());
        }
    });
    let results = dirs.iter().flat_map(|dir| ["results-0.txt", "results-1.txt"].map(|name| dir.reported(name)));
    let mut reported: Vec<_> = results.flatten().collect();
    reported.sort();
    assert_eq!((reported, &*pool.read("worktodo.txt")), (exponents, "ECM2=1\n"));
}

#[test]
fn a_kill_while_drawing_from_the_pool_loses_and_repeats_nothing() {
    for kill_at in 0.. {
        let (pool, one, other) = (Dir::with(&[("worktodo.add", "PRP=127\nPRP=127\n")]), Dir::with(&[]), Dir::with(&[]));
        let killed = one.queues(1, Some(&pool)).remove(0);
        if failing(kill_at..u32::MAX, move || killed.next(NEVER).is_ok()).is_none() {
            return assert!(kill_at > 30);
        }
        for dir in [&other, &one] {
            drain(&dir.queues(1, Some(&pool))[0]).unwrap();
        }
        assert_eq!([one.reported("results.txt"), other.reported("results.txt")].concat(), [127, 127], "at {kill_at}");
        assert_eq!(pool.names(), [".prpll", "worktodo.txt"], "at {kill_at}");
        assert!(crate::files::Loans::new(&pool.path("")).list().unwrap().is_empty(), "at {kill_at}");
    }
}

#[test]
fn a_worker_that_turns_a_line_down_does_not_drain_the_pool() {
    let (pool, dir) = (Dir::with(&[("worktodo.txt", "PRP=127\nPRP=521\n")]), Dir::with(&[]));
    let queue = dir.queues(1, Some(&pool)).remove(0);
    queue.skip(claim(&queue), "too slow");
    assert!(matches!(queue.next(NEVER).unwrap(), Next::Empty));
    assert_eq!(pool.read("worktodo.txt"), "PRP=521\n");
    assert!(pool.queues(1, Some(&pool))[0].next(NEVER).is_err());
}

#[test]
fn a_hundred_thousand_lines_are_worked_through() {
    let foreign: String = (0..99_990).map(|n| format!("Factor={n},70,71\n")).collect();
    let dir = Dir::with(&[("worktodo.txt", &foreign), ("worktodo.add", &"PRP=127\n".repeat(10))]);
    drain(&dir.queue()).unwrap();
    assert!(dir.reported("results.txt").len() == 10 && dir.read("worktodo.txt") == foreign);
}

#[test]
fn files_that_cannot_be_read_are_refused_and_kept() {
    let dir = Dir::with(&[("worktodo.txt", "PRP=127\n")]);
    fs::File::create(dir.path("worktodo.add")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(drain(&dir.queue()).unwrap_err().to_string().contains("limit"));
    assert!(dir.reported("results.txt") == [127] && dir.path("worktodo.add").exists());
    fs::write(dir.path("worktodo.txt"), b"\xff\xfeP\0R\0P").unwrap();
    assert!(drain(&dir.queue()).unwrap_err().to_string().contains("UTF-16"));
}

#[test]
fn an_add_file_from_powershell_is_read() {
    let dir = Dir::with(&[]);
    let utf16: Vec<_> = "\u{feff}Test=127\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(dir.path("worktodo.add"), utf16).unwrap();
    assert_eq!(claim(&dir.queue()).task, Task::new(127, Work::Ll));
    assert_eq!(all_queued_tasks(dir.0.path(), None).unwrap()[0].1, Task::new(127, Work::Ll));
}

#[cfg(target_os = "linux")]
#[test]
fn a_result_that_its_file_cannot_take_goes_to_the_file_named_next() {
    let dir = Dir::with(&[("worktodo.txt", "PRP=127\n")]);
    std::os::unix::fs::symlink("/dev/full", dir.path("results.txt")).unwrap();
    let Queue { folder, chooser, .. } = dir.queue();
    let options = chooser.into_inner().unwrap().options;
    let files = WorkerFiles::find(dir.0.path(), 0, 1);
    assert!(is_disk_full(&drain(&Queue::new(folder.clone(), files.clone(), options.clone())).unwrap_err()));
    drain(&Queue::new(folder, WorkerFiles { results: dir.path("other.txt"), ..files }, options)).unwrap();
    assert_eq!((dir.reported("other.txt"), &*dir.read("worktodo.txt")), (vec![127], ""));
}

#[test]
fn a_writer_that_holds_the_add_file_open_loses_no_line_however_it_splits_them() {
    use std::io::Write;

    let dir = Dir::with(&[]);
    let queue = dir.queue();
    let mut add = fs::File::create(dir.path("worktodo.add")).unwrap();
    let mut write = |text: &str, seconds_ago| {
        add.write_all(text.as_bytes()).unwrap();
        add.set_modified(std::time::SystemTime::now() - Duration::from_secs(seconds_ago)).unwrap();
        drain(&queue).unwrap();
    };
    write("", 0);
    write("PRP=127\n", 0);
    write("PRP=5", 0);
    assert!(matches!(queue.next(NEVER).unwrap(), Next::Busy));
    write("21\n", 0);
    // After a long pause a fragment is taken for a whole line, and has to give way when the rest comes.
    write("PRP=1,2,", 60);
    write("607,-1\nPRP=1,2,89,-1", 60);
    write(",70,0\n", 0);
    assert_eq!((dir.reported("results.txt"), &*dir.read("worktodo.txt")), (vec![127, 521, 607, 89], ""));
    assert_eq!((queue.refused(), dir.path("worktodo.add").exists()), (0, false));
}

#[test]
fn a_taken_add_file_is_deleted_after_a_month_of_silence() {
    let dir = Dir::with(&[("worktodo.add", "PRP=127\n")]);
    let old = dir.path(".prpll/worktodo.add.1000.8");
    disk::write(&old, b"PRP=521\n").unwrap();
    fs::File::options().write(true).open(&old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    drain(&dir.queue()).unwrap();
    assert_eq!((dir.reported("results.txt"), old.exists()), (vec![127], false));
}

#[test]
fn edits_keep_the_encoding_and_the_line_ending() {
    type Encode = fn(&str) -> Vec<u8>;
    let encodings: [Encode; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let dir = Dir::with(&[("worktodo.add", "PRP=521\n")]);
        fs::write(dir.path("worktodo.txt"), encode("\u{feff}PRP=127\r\n# Zoë\r\n")).unwrap();
        let queue = dir.queue();
        finish(&queue, &claim(&queue), "P", NEVER).unwrap();
        assert_eq!(fs::read(dir.path("worktodo.txt")).unwrap(), encode("\u{feff}# Zoë\r\nPRP=521\r\n"));
    }
}

#[test]
fn lines_in_another_encoding_are_named_and_kept_and_the_others_run() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (start, rest) in
        [(b"PRP=127\n".to_vec(), utf16("PRP=521\r\n")), (utf16("\u{feff}PRP=127\r\n"), b"PRP=521\n".to_vec())]
    {
        let dir = Dir::with(&[]);
        fs::write(dir.path("worktodo.txt"), [start, rest.clone()].concat()).unwrap();
        let queue = dir.queue();
        drain(&queue).unwrap();
        assert_eq!((dir.reported("results.txt"), queue.refused()), (vec![127], 1));
        assert!(queue.chooser().options.troubles.list()[0].contains("mix encodings"));
        assert!(fs::read(dir.path("worktodo.txt")).unwrap().ends_with(&rest));
    }
}

#[cfg(unix)]
#[test]
fn links_stay_links_and_both_names_of_a_work_file_are_locked() {
    let (dir, other) = (Dir::with(&[]), Dir::with(&[("a.txt", "PRP=127\n"), ("a.add", "PRP=521\n")]));
    let links = [("worktodo.txt", "a.txt"), ("worktodo.add", "a.add"), ("results.txt", "a.out")];
    for (link, target) in links {
        let target = Path::new("..").join(other.0.path().file_name().unwrap()).join(target);
        std::os::unix::fs::symlink(target, dir.path(link)).unwrap();
    }
    let queue = dir.queue();
    let running = claim(&queue);
    other.write("a.txt.lck", "");
    assert!(finish(&queue, &running, "P", &|| true).unwrap_err().is::<Stopped>());
    fs::remove_file(other.path("a.txt.lck")).unwrap();
    drain(&queue).unwrap();
    assert_eq!((other.reported("a.out"), &*other.read("a.txt")), (vec![127, 521], ""));
    assert!(links.iter().all(|(link, _)| dir.path(link).is_symlink()));
}

#[test]
fn an_exponent_stays_taken_until_its_result_has_left_the_journal() {
    let dir =
        Dir::with(&[("worktodo-0.txt", "Test=127\n"), ("worktodo-1.txt", "Test=127\n"), ("results-0.txt.lck", "")]);
    let queues = dir.queues(2, None);
    assert!(finish(&queues[0], &claim(&queues[0]), "P", &|| true).is_err());
    assert!(matches!(queues[1].next(NEVER).unwrap(), Next::Busy));
    fs::remove_file(dir.path("results-0.txt.lck")).unwrap();
    assert!(matches!(queues[1].next(NEVER).unwrap(), Next::Busy));
    assert_eq!((dir.reported("results-0.txt"), claim(&queues[1]).task.exponent), (vec![127], 127));
}
