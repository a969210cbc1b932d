//! `-onEvent`: what has happened, as a line of JSON for a program of the user's. `docs/watching.md` lists the fields.

mod hook;
mod spool;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::{Value, json};

use crate::app::failure::bad_input;
use crate::app::process::exit::Exit;
use crate::app::settings::LiveSettings;
use crate::files::ResultRecord;
use crate::known_primes;
use crate::live::Live;
use crate::troubles::without_ids;
use hook::Hook;
use spool::Event;

/// The reason why a `prime` event is sent.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Occasion {
    /// The test has just ended, and has no result yet.
    Found,
    Result,
    Reminder,
}

/// The place where one worker, or the process as a whole, announces its events.
#[derive(Clone)]
pub struct Events {
    hook: Arc<Hook>,
    worker: Option<usize>,
}

impl Events {
    pub fn start(settings: &Live<LiveSettings>) -> Self {
        Self { hook: Arc::new(Hook::start(settings.clone())), worker: None }
    }

    pub fn of_worker(&self, worker: usize) -> Self {
        Self { worker: Some(worker), ..self.clone() }
    }

    /// Sends the events that were still waiting when an earlier run ended. Only the folder's owner may call this.
    pub fn send_those_of_earlier_runs(&self) {
        if self.hook.is_set() {
            Event::stored().into_iter().for_each(|event| self.hook.send(event));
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

    /// Announces that a worker, or the process, has changed its state: `start`, `idle`, `pause` or `resume`.
    pub fn state(&self, event: &str, message: &str) {
        self.send(event, message, &json!({}));
    }

    pub fn stop(&self, message: &str, exit: Exit) {
        self.send("stop", message, &json!({"exit_code": exit as i32}));
    }

    /// Gives the hook its last events, without waiting long for it.
    pub fn finish(&self) {
        self.hook.finish();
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
        if self.hook.is_set() {
            self.hook.send(Event::store(event, line(event, message, self.worker, details)));
        }
    }
}

/// Carries out `-testEvent`: runs the hook once, waits for it, and fails if it does.
pub fn test(settings: &LiveSettings) -> Result<Exit> {
    let command = settings.on_event.as_ref().ok_or_else(|| bad_input(anyhow!("-testEvent needs -onEvent COMMAND")))?;
    let ending = hook::run_once(command, line("test", "this is a test of -onEvent", None, &json!({})));
    match &ending {
        Ok(()) => log::info!("the hook has had the test event, and has ended well"),
        Err(error) => log::error!("-onEvent: {error:#}"),
    }
    Ok(Exit::for_verdict(ending.is_ok()))
}

fn line(event: &str, message: &str, worker: Option<usize>, details: &Value) -> String {
    let mut line = json!({
        "event": event,
        "message": message,
        "unix_seconds": chrono::Utc::now().timestamp(),
        "folder": std::env::current_dir().ok().map(|folder| folder.display().to_string()),
        "worker": worker,
    });
    for (name, value) in details.as_object().into_iter().flatten() {
        line[name] = value.clone();
    }
    format!("{line}\n")
}
