//! What becomes of a P-1 whose line is given other bounds while it runs.

use super::text::Worktodo;
use crate::files::results::{Findings, ResultRecord};
use crate::files::work::line::Entry;
use crate::task::{Pm1Request, Task, Work};

/// Whether the line that was `claimed` has other bounds in `text`.
pub fn has_other_bounds(text: &Worktodo, claimed: &Entry) -> bool {
    let bounds = |request: Pm1Request| (request.b1, request.b2, request.b2_start);
    then_and_now(text, claimed).is_some_and(|(then, now)| bounds(then) != bounds(now))
}

/// Whether the line now has higher bounds than its result, so that it has to run again. After a factor it never has.
pub fn asks_for_more(text: &Worktodo, claimed: &Entry, result: &ResultRecord) -> bool {
    let Some(covered) = covered_by(result) else { return false };
    // A line that has not changed must go even if memory was too short for its B2, or it would run for ever.
    let is_raised = |(then, now): (Pm1Request, Pm1Request)| now.exceeds(&then) && now.exceeds(&covered);
    !result.has_factor() && then_and_now(text, claimed).is_some_and(is_raised)
}

/// Whether the task is a P-1 that asks for no more than the result has covered.
pub fn is_covered_by(task: &Task, result: &ResultRecord) -> bool {
    let (Work::Pm1(request), Some(covered)) = (task.work, covered_by(result)) else { return false };
    !request.exceeds(&covered)
}

fn covered_by(result: &ResultRecord) -> Option<Pm1Request> {
    let Findings::Pm1 { b1, b2, b2_start, b2_end, .. } = result.findings else { return None };
    Some(Pm1Request { b1: Some(b1), b2: b2.or(b2_end), b2_start, ..Pm1Request::default() })
}

fn then_and_now(text: &Worktodo, claimed: &Entry) -> Option<(Pm1Request, Pm1Request)> {
    let request = |entry: &Entry| if let Work::Pm1(request) = entry.next_task().work { Some(request) } else { None };
    Some((request(claimed)?, request(&text.find(claimed)?.0)?))
}
