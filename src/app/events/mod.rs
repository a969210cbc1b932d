//! `-onEvent`: what has happened, as a line of JSON for a program of the user's. `docs/watching.md` lists the fields.

mod hook;
mod spool;

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::files::ResultRecord;
use crate::known_primes;
use crate::troubles::without_ids;
use hook::Hook;
use spool::Event;

/// Why a `prime` event is sent.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Occasion {
    /// The test has just ended, and has no result yet.
    Found,
    Result,
    Reminder,
}

/// Where one worker, or the process as a whole, announces its events.
#[derive(Clone, Default)]
pub struct Events {
    hook: Option<Arc<Hook>>,
    worker: Option<usize>,
}

impl Events {
    /// Starts the thread for a hook, if there is a `command`: the program and its arguments.
    pub fn start(command: Option<&[String]>) -> Self {
        Self { hook: command.map(|command| Arc::new(Hook::start(command.to_vec()))), worker: None }
    }

    pub fn of_worker(&self, worker: usize) -> Self {
        Self { worker: Some(worker), ..self.clone() }
    }

    /// Sends the events that were still waiting when an earlier run ended. Only the folder's owner may call this.
    pub fn send_those_of_earlier_runs(&self) {
        if let Some(hook) = &self.hook {
            Event::stored().into_iter().for_each(|event| hook.send(event));
        }
    }

    /// Announces a result that has been written. A factor or a prime is a second event, with the same fields.
    pub fn result(&self, result: &ResultRecord, message: &str) {
        // Whoever has an assignment ID can report results for it, and hooks send their events far and wide.
        let result = &ResultRecord { aid: None, ..result.clone() };
        let details = json!({"exponent": result.exponent, "result": result.to_json()});
        self.send("result", message, &details);
        if result.has_factor() {
            self.send("factor", message, &details);
        } else if result.is_mersenne_prime() {
            self.prime(result.exponent, message, Occasion::Result, Some(result));
        }
    }

    pub fn new_prime(&self, exponent: u32, message: &str, occasion: Occasion) {
        self.prime(exponent, message, occasion, None);
    }

    pub fn error(&self, message: &str, exponent: Option<u32>) {
        self.send("error", &without_ids(message), &json!({"exponent": exponent}));
    }

    pub fn idle(&self, message: &str) {
        self.send("idle", message, &json!({}));
    }

    /// Gives the hook its last events, without waiting long for it.
    pub fn finish(&self) {
        self.hook.as_ref().inspect(|hook| hook.finish());
    }

    fn prime(&self, exponent: u32, message: &str, occasion: Occasion, result: Option<&ResultRecord>) {
        let (known, result) = (known_primes::is_known(exponent), result.map(ResultRecord::to_json));
        self.send(
            "prime",
            message,
            &json!({"exponent": exponent, "known": known, "occasion": occasion, "result": result}),
        );
    }

    fn send(&self, event: &str, message: &str, details: &Value) {
        let Some(hook) = &self.hook else { return };
        let mut line = json!({
            "event": event,
            "message": message,
            "unix_seconds": chrono::Utc::now().timestamp(),
            "folder": std::env::current_dir().ok().map(|folder| folder.display().to_string()),
            "worker": self.worker,
        });
        for (name, value) in details.as_object().into_iter().flatten() {
            line[name] = value.clone();
        }
        hook.send(Event::store(event, format!("{line}\n")));
    }
}
