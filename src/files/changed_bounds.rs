//! What becomes of a P-1 whose line is given other bounds while it runs.

use super::line::Entry;
use super::results::{Findings, ResultRecord};
use super::worktodo::Worktodo;
use crate::task::{Pm1Request, Work};

/// Whether the line that was `claimed` has other bounds in `text`.
pub fn has_other_bounds(text: &Worktodo, claimed: &Entry) -> bool {
    let bounds = |request: Pm1Request| (request.b1, request.b2, request.b2_start);
    then_and_now(text, claimed).is_some_and(|(then, now)| bounds(then) != bounds(now))
}

/// Whether the line was raised beyond its result, so that it has to stay and be run again. A factor settles any bounds.
pub fn asks_for_more(text: &Worktodo, claimed: &Entry, result: &ResultRecord) -> bool {
    let Findings::Pm1 { b1, b2, b2_start, b2_end, .. } = result.findings else { return false };
    let covered = Pm1Request { b1: Some(b1), b2: b2.or(b2_end), b2_start, ..Pm1Request::default() };
    // A line that has not changed must go even if memory was too short for its B2, or it would run for ever.
    let is_raised = |(then, now): (Pm1Request, Pm1Request)| exceeds(now, then) && exceeds(now, covered);
    !result.has_factor() && then_and_now(text, claimed).is_some_and(is_raised)
}

fn then_and_now(text: &Worktodo, claimed: &Entry) -> Option<(Pm1Request, Pm1Request)> {
    let request = |entry: &Entry| if let Work::Pm1(request) = entry.next_task().work { Some(request) } else { None };
    Some((request(claimed)?, request(&text.find(claimed)?.0)?))
}

/// Whether `request` names a bound that `other` does not reach.
fn exceeds(request: Pm1Request, other: Pm1Request) -> bool {
    let starts_earlier = request.b2 > request.b1 && request.b2_start < other.b2_start;
    request.b1 > other.b1 || request.b2 > other.b2.max(other.b1) || starts_earlier
}
