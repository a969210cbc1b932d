//! PRPLL's flags have one dash and clap's have two. This translates in both directions.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::iter;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use super::flags::Flags;

/// The names and aliases of all flags, as declared.
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let command = Flags::command();
    let names = |flag: &clap::Arg| {
        let aliases = flag.get_all_aliases().unwrap_or_default();
        flag.get_long().into_iter().chain(aliases).map(str::to_owned).collect::<Vec<_>>()
    };
    command.get_arguments().flat_map(names).collect()
});

/// The switches that some users follow with a 1, because PRPLL passes over any value there.
const PRPLL_SWITCHES: [&str; 5] = ["--time", "--noclean", "--cleanup", "--smallest", "--nospin"];

pub fn parse<'a>(words: impl IntoIterator<Item = &'a OsString>) -> Result<Flags> {
    Ok(Flags::from_arg_matches(&matches(words)?)?)
}

/// The name of each flag that is given, with the value that counts, as it was typed.
pub fn typed_values<'a>(words: impl IntoIterator<Item = &'a OsString>) -> Result<BTreeMap<String, String>> {
    let (matches, command) = (matches(words)?, Flags::command());
    let typed = |flag: &clap::Arg| {
        let id = flag.get_id().as_str();
        matches.value_source(id).filter(|&source| source == ValueSource::CommandLine)?;
        let values = matches.get_raw(id)?.filter(|_| flag.get_action().takes_values()).map(OsStr::to_string_lossy);
        Some((flag.get_long()?.to_owned(), values.collect::<Vec<_>>().join(" ")))
    };
    Ok(command.get_arguments().filter_map(typed).collect())
}

fn matches<'a>(words: impl IntoIterator<Item = &'a OsString>) -> Result<ArgMatches> {
    let mut words: Vec<_> = iter::once("prpll".into()).chain(words.into_iter().map(for_clap)).collect();
    words.dedup_by(|word, before| word == "1" && PRPLL_SWITCHES.iter().any(|switch| before == switch));
    Flags::command().try_get_matches_from(words).map_err(|error| anyhow!(explain(&error)))
}

/// The text of `-help` that lists every flag.
pub fn reference() -> String {
    let help = Flags::command().render_help().to_string();
    help.replace("\n      --", "\n  -").replace("--", "-")
}

/// The declared name of the flag that a word gives, and the rest of the word, which is empty or starts with `=`.
/// Letter case is free, except that it tells `-D` from `-d`.
pub fn split_flag(word: &str) -> Option<(&str, &str)> {
    let flag =
        word.strip_prefix("--").or(word.strip_prefix('-')).filter(|flag| flag.starts_with(char::is_alphabetic))?;
    let (name, rest) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
    let declared = NAMES.iter().filter(|known| known.eq_ignore_ascii_case(name)).max_by_key(|known| *known == name);
    Some((declared.map_or(name, String::as_str), rest))
}

fn for_clap(word: &OsString) -> OsString {
    word.to_str().and_then(split_flag).map_or(word.clone(), |(name, rest)| format!("--{name}{rest}").into())
}

/// Clap's complaint on one line, without its usage section.
fn explain(error: &clap::Error) -> String {
    let text = error.render().to_string().replace("--", "-");
    let complaint = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
    let unknown = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument);
    match unknown.and_then(|word| nearest_listed_flag(&word.to_string())) {
        Some(flag) => format!("{complaint}; did you mean -{flag}?"),
        None if error.kind() == ErrorKind::ValueValidation => complaint,
        None => format!("{complaint}; prpll -help lists the flags"),
    }
}

/// The flag of `-help` that is most like a mistyped one. Clap's own hint would also offer the hidden flags.
fn nearest_listed_flag(word: &str) -> Option<String> {
    const LEAST_LIKENESS: f64 = 0.75;
    let (typed, command) = (split_flag(word)?.0.to_lowercase(), Flags::command());
    let listed = command.get_arguments().filter(|flag| !flag.is_hide_set()).filter_map(clap::Arg::get_long);
    let rated = listed.map(|name| (strsim::jaro(&typed, &name.to_lowercase()), name));
    let best = rated.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|&(likeness, _)| likeness >= LEAST_LIKENESS);
    best.map(|(_, name)| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Flags> {
        parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn declarations_are_consistent() {
        Flags::command().debug_assert();
    }

    #[test]
    fn dashes_and_case_are_free_and_the_later_flag_wins() {
        let flags = parsed("-PRP 127 --maxalloc=1G -b1 5e4 -user Ada -USER=Bob -noclean -cleanup -D 210").unwrap();
        assert_eq!(flags.action.prp, Some(127));
        assert_eq!((flags.pm1.max_alloc.unwrap().0, flags.pm1.b1), (vec![1 << 30], Some(50_000)));
        assert_eq!(flags.folder.user.as_deref(), Some("Bob"));
        assert!(!flags.test.noclean);
    }

    #[test]
    fn the_live_flags_exist() {
        assert!(crate::app::settings::LIVE_FLAGS.iter().all(|flag| NAMES.iter().any(|name| name == flag)));
    }

    #[test]
    fn a_misspelt_flag_gets_the_nearest() {
        let complaint = parsed("-wokers 2").unwrap_err().to_string();
        assert!(complaint.contains("'-wokers'") && complaint.contains("-workers?"), "{complaint}");
        assert!(parsed("-MAXALOC=1G").unwrap_err().to_string().contains("-maxAlloc?"));
    }

    #[test]
    fn hints_and_notes_name_only_flags_that_the_help_lists() {
        let help = reference();
        let is_listed = |flag: &str| help.lines().any(|line| line.split_whitespace().next() == Some(flag));
        let mut hints = 0;
        for name in NAMES.iter() {
            let complaint = parsed(&format!("-{name}zz")).unwrap_err().to_string();
            if let Some((_, hint)) = complaint.split_once("did you mean ") {
                assert!(is_listed(hint.trim_end_matches('?')), "{complaint}");
                hints += 1;
            }
        }
        assert!(hints > 50, "{hints}");
        for (name, reason) in super::super::retired::names_and_reasons() {
            let mut flags = reason.split([' ', ',', ';']).filter(|word| word.starts_with('-'));
            assert!(flags.all(is_listed), "-{name}: {reason}");
        }
    }
}
