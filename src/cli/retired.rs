//! The flags of PRPLL, gpuowl and CUDALucas that mean nothing here. Each gets a note, so that old settings still run.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

/// The names of flags, and why they have no effect.
const RETIRED: [(&str, &str); 27] = [
    ("autoverify", "every proof is verified"),
    ("jacobi", "a Jacobi check starts at every save, which -saveEvery sets"),
    ("mprimeDir", "stage 2 of P-1 runs here"),
    ("prpPm1", "P-1 runs before a test whose line asks for it, and -B1 and -B2 set its bounds"),
    ("pm1TestsSaved", "the work line says how many tests a factor saves"),
    ("cofactor", "a PRP line with known factors tests their cofactor"),
    ("D", "the step of stage 2 follows from the memory at hand"),
    ("yield", "the program always sleeps while it waits for the device"),
    ("cache binary precompiled", "compiled kernels are always cached"),
    ("roe", "round-off is always watched; -measure reports it"),
    ("ztune roeTune qroeTune", "-measure reports round-off"),
    ("flush", "the queue's depth adapts by itself"),
    ("ctune qtune cufftbench threadbench", "-tune searches the kernel variants"),
    ("carryTune longCarry", "the carries' width follows from a bound"),
    ("unsafeMath safeMath", "the kernels are always built with exact rounding"),
    ("tail longTail legacy kset cl threads", "the kernels are chosen for the device"),
    ("size kind f", "the transform is chosen for the exponent, or by -fft"),
    ("notime", "kernels are timed only under -time"),
    ("list", "-info lists the transforms"),
    ("verbosity debug", "-verbose logs more"),
    ("step logstep x", "-log sets the iterations between progress lines"),
    ("savestep checkstep supersafe c s", "-saveEvery and -save control the checks and saves"),
    ("offset", "-shift sets the shift of an LL test"),
    ("tf", "this program does no trial factoring"),
    ("polite k", "-throttle and pause.txt share the card"),
    ("r memtest", "-selftest checks the card"),
    ("i", "the settings are in config.txt"),
];

#[derive(Debug)]
pub struct RetiredFlags {
    notes: Vec<String>,
}

impl RetiredFlags {
    pub fn explain(&self) {
        self.notes.iter().for_each(|note| log::warn!("{note}"));
    }
}

pub fn names_and_reasons() -> impl Iterator<Item = (&'static str, &'static str)> {
    RETIRED.into_iter().flat_map(|(names, reason)| names.split(' ').map(move |name| (name, reason)))
}

impl Args for RetiredFlags {
    fn augment_args(command: Command) -> Command {
        // The releases differ on which of these flags have values, so all of them take any.
        let flag = |(name, _)| Arg::new(name).long(name).hide(true).num_args(0..).allow_negative_numbers(true);
        command.args(names_and_reasons().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for RetiredFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = names_and_reasons().filter(|(name, _)| matches.contains_id(name));
        Ok(Self { notes: given.map(|(name, reason)| format!("-{name} has no effect: {reason}")).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
