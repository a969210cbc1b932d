//! The specialised kernels, and which of them an engine needs.

use crate::gpu::plan::{LinePlan, Plan};

/// Which kernels an engine gets, and how it runs them.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// Whether each kernel is timed. When the engine is dropped, it logs the times that `take_times` has not taken.
    pub profile: bool,
    /// Whether the engine gets nothing but `Step::Square`, and so needs only half the kernels.
    pub squares_only: bool,
    /// Whether every step is checked by its sums.
    pub checked: bool,
}

impl Options {
    /// The plan as an engine with these options runs it. The sums take the registers that narrow carries would have.
    pub(in crate::gpu) fn applied_to(self, plan: &Plan) -> Plan {
        let rows = if self.checked { &plan.wide_rows } else { &plan.rows };
        Plan { checked: self.checked, rows: rows.clone(), ..plan.clone() }
    }
}

/// The operations of the columns kernel, in the order of the `enum` in `columns.cl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Square,
    Multiply,
    MultiplyByDifference,
    Prepare,
    Spread,
    Take,
}

/// One specialised kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KernelKind {
    RowsIn,
    Rows {
        wide_carry: bool,
        to_words: bool,
    },
    /// The rows kernel that reads each step's factor and bit from a table, so that one recording serves any squares.
    TabledRows {
        wide_carry: bool,
    },
    Borders {
        to_words: bool,
    },
    Columns(Operation),
    Middle {
        inverse: bool,
    },
    Convolve,
    Transfer,
}

impl KernelKind {
    pub const FOR_RINGS: [Self; 3] = [Self::Columns(Operation::Spread), Self::Columns(Operation::Take), Self::Convolve];

    /// The kernels that an engine for this exponent has to build.
    pub fn needed(plan: &Plan, exponent: u32, options: Options) -> Vec<Self> {
        use Operation::*;
        let wide_carry = plan.force_wide_carry || plan.shape.size().needs_wide_carry(exponent);
        let rows = |wide_carry, to_words| Self::Rows { wide_carry, to_words };
        let mut kinds =
            vec![rows(wide_carry, false), rows(true, true), Self::Columns(Square), Self::RowsIn, Self::Transfer];
        if !options.squares_only {
            kinds.extend((!wide_carry).then_some(rows(true, false)));
            kinds.extend([Multiply, MultiplyByDifference, Prepare].map(Self::Columns));
            if plan.cuda && plan.fused && !options.profile {
                kinds.push(Self::TabledRows { wide_carry: true });
                kinds.extend((!wide_carry).then_some(Self::TabledRows { wide_carry: false }));
            }
            kinds.extend(Self::FOR_RINGS.into_iter().filter(|_| plan.convolution.is_some()));
        }
        for either in [false, true] {
            kinds.extend((!plan.fused).then_some(Self::Borders { to_words: either }));
            kinds.extend((plan.shape.middle > 1).then_some(Self::Middle { inverse: either }));
        }
        kinds
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::RowsIn => "rows in",
            Self::Rows { to_words: true, .. } => "rows out",
            Self::Rows { wide_carry: true, .. } => "rows wide",
            Self::Rows { .. } => "rows",
            Self::TabledRows { wide_carry: true } => "rows tabled wide",
            Self::TabledRows { .. } => "rows tabled",
            Self::Borders { .. } => "borders",
            Self::Columns(Operation::Square) => "columns square",
            Self::Columns(Operation::Multiply) => "columns multiply",
            Self::Columns(Operation::MultiplyByDifference) => "columns difference",
            Self::Columns(Operation::Prepare) => "columns prepare",
            Self::Columns(Operation::Spread) => "columns spread",
            Self::Columns(Operation::Take) => "columns take",
            Self::Convolve => "convolve",
            Self::Middle { .. } => "middle",
            Self::Transfer => "transfer",
        }
    }

    pub fn line(self, plan: &Plan) -> Option<&LinePlan> {
        match self {
            Self::Rows { wide_carry: true, .. } | Self::TabledRows { wide_carry: true } => Some(&plan.wide_rows),
            Self::RowsIn | Self::Rows { .. } | Self::TabledRows { .. } | Self::Borders { .. } => Some(&plan.rows),
            Self::Columns(_) => Some(&plan.columns),
            Self::Convolve => plan.convolution.as_ref(),
            Self::Middle { .. } | Self::Transfer => None,
        }
    }

    pub fn threads(self, plan: &Plan) -> u32 {
        self.line(plan).map_or(plan.plain_threads, LinePlan::group_size)
    }

    pub fn runs_in_every_squaring(self) -> bool {
        match self {
            Self::Rows { to_words, .. } | Self::Borders { to_words } => !to_words,
            Self::Columns(operation) => operation == Operation::Square,
            Self::Middle { .. } => true,
            Self::RowsIn | Self::TabledRows { .. } | Self::Convolve | Self::Transfer => false,
        }
    }
}
