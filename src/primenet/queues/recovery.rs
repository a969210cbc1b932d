//! After a lost reply or a kill, finds the assignment that the server made and we never wrote down.

use anyhow::Result;

use super::{MAX_QUEUED, MAX_REGISTERED, Queues, aid_in, unreserve};
use crate::files::{Entry, Registration, ResultLine};
use crate::primenet::account::Account;
use crate::primenet::assignments::is_registration_of;
use crate::primenet::results;
use crate::primenet::transport::{Refused, Reply, fields};

impl Queues {
    pub(super) fn recover(&mut self, account: &mut Account) -> Result<()> {
        if !account.awaits_assignment() {
            return Ok(());
        }
        for worker in 0..self.workers.len() {
            match held_by(account, worker) {
                Err(error) if Refused::is_lasting(&error) => {
                    log::warn!("PrimeNet: an assignment may be reserved that is in no work file: {error}");
                    break;
                }
                held => held?.iter().try_for_each(|reply| self.account_for(account, worker, reply))?,
            }
        }
        account.set_awaits_assignment(false)
    }

    /// Deals with an assignment that the server holds for us. It is queued only if this folder has never had its exponent.
    fn account_for(&mut self, account: &mut Account, worker: usize, reply: &Reply) -> Result<()> {
        let (Ok(aid), Some(exponent)) = (aid_in(reply), reply.number("n")) else { return Ok(()) };
        // The queues are read first, because a task that ends meanwhile moves from them to the results.
        let queued = self.client.all_entries()?;
        // A line that has been here and is gone has been moved elsewhere by the user.
        let has_been_here = self.client.assignments()?.standing(&aid, exponent).is_some();
        if has_been_here || queued.iter().any(|(_, entry)| entry.aid() == Some(&aid)) {
            return Ok(());
        }
        let (digits, aid_text) = (exponent.to_string(), aid.to_string());
        let mut finished = results::written(&self.client, |line| line.contains(&digits))?;
        finished.extend(results::sent(&self.client, |line| line.contains(&digits))?);
        let awaits_it = |entry: &Entry| entry.registration == Registration::Open && is_registration_of(reply, entry);

        if finished.iter().any(|line| line.text.to_uppercase().contains(&aid_text)) {
            Ok(())
        } else if let Some((file, entry)) = queued.iter().find(|(_, entry)| awaits_it(entry)) {
            self.mark_registered(account, file, entry, Some(aid))
        } else if queued.iter().any(|(_, entry)| entry.task.exponent == exponent) {
            Ok(())
        } else if finished.iter().filter_map(ResultLine::record).any(|result| result.exponent == exponent) {
            log::info!("PrimeNet: giving back an assignment for M{exponent}, which has a result already");
            unreserve(account, &aid)
        } else {
            self.accept(account, worker, reply).map(drop)
        }
    }
}

/// Asks the server for the assignments that a worker holds.
fn held_by(account: &mut Account, worker: usize) -> Result<Vec<Reply>> {
    let mut ask = |index: u32| account.call("ga", &fields!["c" = worker, "a" = index]);
    let count = ask(0)?.number("a").unwrap_or(0);
    (1..=count.min((MAX_QUEUED + MAX_REGISTERED) as u32)).map(ask).collect()
}
