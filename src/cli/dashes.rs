//! PRPLL's flags have one dash and clap's have two. This translates in both directions.

use std::ffi::OsString;
use std::iter;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};

use super::flags::Flags;

/// Every flag's name, as declared.
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let command = Flags::command();
    let names = |flag: &clap::Arg| {
        let aliases = flag.get_all_aliases().unwrap_or_default();
        flag.get_long().into_iter().chain(aliases).map(str::to_owned).collect::<Vec<_>>()
    };
    command.get_arguments().flat_map(names).collect()
});

/// PRPLL passes over a value after these, so some users turn them on with a 1.
const PRPLL_SWITCHES: [&str; 5] = ["--time", "--noclean", "--cleanup", "--smallest", "--nospin"];

pub fn parse<'a>(words: impl IntoIterator<Item = &'a OsString>) -> Result<Flags> {
    let mut words: Vec<_> = iter::once("prpll".into()).chain(words.into_iter().map(for_clap)).collect();
    words.dedup_by(|word, before| word == "1" && PRPLL_SWITCHES.iter().any(|switch| before == switch));
    Flags::try_parse_from(words).map_err(|error| anyhow!(explain(&error)))
}

/// Every flag with its description.
pub fn reference() -> String {
    let help = Flags::command().render_help().to_string();
    help.replace("\n      --", "\n  -").replace("--", "-")
}

/// Letter case is free, except that it tells `-D` from `-d`.
fn for_clap(word: &OsString) -> OsString {
    let flag = word.to_str().and_then(|word| word.strip_prefix("--").or(word.strip_prefix('-')));
    let Some(flag) = flag.filter(|flag| flag.starts_with(char::is_alphabetic)) else {
        return word.clone();
    };
    let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
    let declared = NAMES.iter().filter(|known| known.eq_ignore_ascii_case(name)).max_by_key(|known| *known == name);
    format!("--{}{value}", declared.map_or(name, String::as_str)).into()
}

/// Clap's complaint on one line, without its usage section.
fn explain(error: &clap::Error) -> String {
    let text = error.render().to_string().replace("--", "-");
    let complaint = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
    match error.get(ContextKind::SuggestedArg) {
        Some(flag) => format!("{complaint}; did you mean {}?", flag.to_string().replace("--", "-")),
        None if error.kind() == ErrorKind::ValueValidation => complaint,
        None => format!("{complaint}; prpll -help lists the flags"),
    }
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
        assert_eq!((flags.pm1.max_alloc, flags.pm1.b1), (Some(1 << 30), Some(50_000)));
        assert_eq!(flags.folder.user.as_deref(), Some("Bob"));
        assert!(!flags.test.noclean);
    }

    #[test]
    fn a_misspelt_flag_gets_the_nearest() {
        let complaint = parsed("-wokers 2").unwrap_err().to_string();
        assert!(complaint.contains("'-wokers'") && complaint.contains("-workers?"), "{complaint}");
    }
}
