//! Flags and `config.txt`, turned into checked settings.

mod config;
mod dashes;
mod engine_flags;
mod flags;
mod primenet_flags;
mod retired;
mod setup;
mod sharing_flags;
mod values;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::algo::ll;
use crate::app::process::restart;
use crate::app::settings::{
    CheckSettings, Command, LiveSettings, Pm1Settings, ProofSettings, QueueSettings, SaveSettings, Settings, Source,
};
use crate::app::{self, Exit, commands};
use crate::files::{self, PROGRAM_VERSION};
use crate::live::Live;
use crate::primenet::Wishes;
use crate::task::{Pm1Request, ResidueType, Task, Work};
use config::Config;
use flags::{ActionFlags, Flags};
use values::unless_zero;

/// Enters the work folder and reads the settings. `Break` means that the setup has run and the program is to end.
pub fn settings(arguments: &[OsString]) -> Result<ControlFlow<Exit, Settings>> {
    let typed = dashes::parse(arguments)?;
    if typed.action.help || typed.action.short_help || typed.action.version || typed.engine.compile {
        // These must answer even when config.txt is broken, and a child process takes all its orders from its parent.
        return without_config(typed).map(ControlFlow::Continue);
    }
    if let Some(folder) = &typed.folder.dir {
        env::set_current_dir(folder)
            .with_context(|| format!("cannot enter {}; create the folder or correct -dir", folder.display()))?;
    }
    if typed.action.status.is_some() {
        // The status needs no settings, and has to be able to tell of a config.txt that is broken.
        return without_config(typed).map(ControlFlow::Continue);
    }
    let mut arguments = arguments.to_vec();
    if let Some(folder) = typed.action.report.as_ref().filter(|path| path.is_dir()) {
        env::set_current_dir(folder).with_context(|| format!("cannot enter {}", folder.display()))?;
        arguments.push("-report".into());
    }
    let after_setup = if typed.action.setup && restart::count() == 0 {
        setup::run(&arguments)?
    } else {
        let settings = match read(&arguments) {
            Err(error) if typed.action.report.is_some() => {
                log::warn!("{error:#}");
                without_config(dashes::parse(&arguments)?)?
            }
            Err(error) if matches!(command(typed.action, None), Ok(Command::Worktodo)) => {
                // Nobody watches a service start, so the status has to show why it has not.
                Config::read(Path::new("")).inspect_err(app::record_bad_settings)?;
                return Err(error);
            }
            settings => settings?,
        };
        if !(setup::has_terminal() && has_no_orders(&settings) && setup::is_new_folder()) {
            return Ok(ControlFlow::Continue(settings));
        }
        setup::offer(&arguments)?
    };
    match after_setup {
        ControlFlow::Break(exit) => Ok(ControlFlow::Break(exit)),
        ControlFlow::Continue(()) => read(&arguments).map(ControlFlow::Continue),
    }
}

fn read(arguments: &[OsString]) -> Result<Settings> {
    if Path::new("CUDALucas.ini").exists() && !Path::new(config::NAME).exists() {
        log::warn!("CUDALucas.ini is not read; prpll -setup writes config.txt in its place");
    }
    settle_with(Config::read(Path::new(""))?, arguments)
}

fn without_config(typed: Flags) -> Result<Settings> {
    settle(typed, &[], Source::new(BTreeMap::new(), Vec::new(), read_again))
}

fn read_again() -> Result<Settings> {
    settle_with(Config::read(Path::new(""))?, &env::args_os().skip(1).collect::<Vec<_>>())
}

/// Joins the pool's `config.txt`, the folder's and the command line. Where they differ, the later one wins.
fn settle_with(local: Config, arguments: &[OsString]) -> Result<Settings> {
    let pool = pool(&local, arguments)?;
    let pooled = pool.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    let words = || pooled.words.iter().chain(&local.words).chain(arguments);
    let length_lines = [&pooled.length_lines[..], &local.length_lines].concat();
    let mut flags = dashes::typed_values(words())?;
    flags.extend((!length_lines.is_empty()).then(|| ("use for single lengths".into(), length_lines.join("; "))));
    let files = pool.iter().map(|pool| pool.join(config::NAME)).chain([config::NAME.into()]).collect();
    settle(dashes::parse(words())?, &length_lines, Source::new(flags, files, read_again))
}

/// The pool's folder, if the settings name one.
fn pool(local: &Config, arguments: &[OsString]) -> Result<Option<PathBuf>> {
    match dashes::parse(local.words.iter().chain(arguments))?.folder.pool {
        Some(pool) if !pool.is_dir() => bail!("there is no folder {}; create it or correct -pool", pool.display()),
        pool => Ok(pool),
    }
}

/// Whether the program would only look for work in its folder, and end.
fn has_no_orders(settings: &Settings) -> bool {
    let has_source = settings.queue.wait || settings.queue.pool.is_some() || settings.primenet.is_some();
    matches!(settings.command, Command::Worktodo) && settings.engine.command.is_none() && !has_source
}

fn settle(flags: Flags, length_lines: &[String], source: Source) -> Result<Settings> {
    let Flags { action, folder, sharing, test, pm1, engine, primenet, output, retired } = flags;
    let is_verbose = output.verbose.is_some_and(|level| level > 0);
    log::set_max_level(if is_verbose { log::LevelFilter::Debug } else { log::LevelFilter::Info });
    retired.explain();
    let b1 = unless_zero(pm1.b1);
    Pm1Request { b1, b2: pm1.b2, ..Pm1Request::default() }.check()?;
    let is_confirmation = action.confirm.is_some();
    ensure!(!is_confirmation || test.from.is_none(), "-confirm goes on only from its own newest save; remove -from");
    let ll_check = if is_confirmation { ll::Check::Full } else { test.ll_check };
    let command = command(action, folder.pool.as_deref())?;
    let on_event = values::command(&output.on_event.unwrap_or_default()).map_err(|why| anyhow!("-onEvent: {why}"))?;
    let primenet = primenet.settle(folder.user.as_deref(), folder.cpu.as_deref(), test.noclean)?;
    if let (Some(primenet), Command::Single(_)) = (&primenet, &command) {
        primenet.wishes.set(Wishes { days_of_work: Some(0.0), ..primenet.wishes.get() });
    }
    let keeps = |what: &str| test.keep.iter().any(|kept| kept.eq_ignore_ascii_case(what));
    Ok(Settings {
        command,
        engine: engine.settle(length_lines)?,
        queue: QueueSettings {
            workers_per_processor: folder.workers.into(),
            results: folder.results,
            pool: folder.pool,
            smallest_first: folder.smallest,
            wait: folder.wait,
        },
        user: folder.user,
        computer: folder.cpu,
        primenet,
        live: Live::new(LiveSettings {
            sharing: sharing.settle()?,
            on_event: Some(on_event).filter(|words| !words.is_empty()),
            log_every: output.log,
            save_every: test.save_every,
            stage2_bytes: pm1.max_alloc.unwrap_or_default(),
        }),
        checks: CheckSettings { block: test.block, shift: test.shift, ll_check },
        saves: SaveSettings {
            generations: test.save.max(1),
            keep_finished: test.noclean,
            keep_stage1: keeps("stage1"),
            from: test.from,
        },
        proof: ProofSettings {
            power: test.proof.flatten(),
            tmp_dir: test.tmp_dir,
            max_bytes: test.max_disk,
            keep_residues: test.noclean || keeps("proof"),
        },
        pm1: Pm1Settings {
            b1,
            b2: pm1.b2,
            b2_ratio: unless_zero(pm1.b2_ratio),
            max_buffers: unless_zero(pm1.max_buffers),
            method: pm1.stage2,
        },
        step_limit: unless_zero(folder.iters),
        show_bar: !output.nospin,
        source,
    })
}

fn command(action: ActionFlags, pool: Option<&Path>) -> Result<Command> {
    if action.help {
        return Ok(Command::Print(format!("{}\n{}\n\n{}", dashes::reference(), Exit::HELP, commands::help_tables())));
    }
    if action.short_help {
        return Ok(Command::Print(include_str!("short_help.txt").into()));
    }
    if action.version {
        return Ok(Command::Print(format!("prpll {}\n", PROGRAM_VERSION)));
    }
    let has_status_flags = action.check || action.format.is_some();
    ensure!(action.status.is_some() || !has_status_flags, "-check and -format go with -status; add it");
    if let Some(which) = action.reclaim {
        let pool = pool.context("-reclaim needs the pool; add -pool DIR")?;
        return Ok(Command::Reclaim { pool: pool.to_owned(), which });
    }
    let prp = action.prp.map(|exponent| Task::new(exponent, Work::Prp(ResidueType::Fermat)));
    let test = prp.or(action.ll.map(|exponent| Task::new(exponent, Work::Ll)));
    ensure!(test.is_some() || action.residue.is_none(), "-residue needs an exponent; add -prp E or -ll E");
    let confirmation = action.confirm.map(|exponent| Task { is_confirmation: true, ..Task::new(exponent, Work::Ll) });
    if let Some(task) =
        test.or(confirmation).or(action.pm1.map(|exponent| Task::new(exponent, Work::Pm1(Pm1Request::default()))))
    {
        task.check()?;
        return Ok(match action.residue {
            Some(iterations) => Command::Residue { task, iterations },
            None => Command::Single(task),
        });
    }
    let status = action.status.map(|folders| if folders.is_empty() { vec![".".into()] } else { folders });
    let others = [
        action.export.map(export).transpose()?,
        action.import.map(Command::Import),
        action.leave.then_some(Command::Leave),
        action.test_event.then_some(Command::TestEvent),
        action.verify.map(proof_file).map(Command::Verify),
        action.time_proof.map(Command::TimeProof),
        action.report.map(Command::Report),
        action.dismiss.map(Command::Dismiss),
        status.map(|folders| Command::Status {
            folders,
            format: action.format.unwrap_or_default(),
            check: action.check,
        }),
    ];
    Ok(others.into_iter().flatten().next().unwrap_or(Command::Worktodo))
}

/// The file that `-verify` names, by its path or by the exponent of a proof in `proof/`.
fn proof_file(named: PathBuf) -> PathBuf {
    let start = format!("{}-", named.display());
    let proofs = files::disk::list(&files::proof_folder(Path::new(""))).unwrap_or_default();
    let of_exponent = proofs.into_iter().find(|(name, _)| name.starts_with(&start) && name.ends_with(".proof"));
    of_exponent.filter(|_| !named.is_file()).map_or(named, |(_, path)| path)
}

/// Reads the exponent of `-export`, and the file if one is named.
fn export(words: Vec<String>) -> Result<Command> {
    let exponent = values::exponent(&words[0]).map_err(|why| anyhow!("-export: {why}"))?;
    let (name, place) = (format!("M{exponent}.prpll.tar"), PathBuf::from(words.get(1).map_or(".", String::as_str)));
    Ok(Command::Export { exponent, file: if place.is_dir() { place.join(name) } else { place } })
}
