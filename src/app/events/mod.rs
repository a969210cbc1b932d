//! `-onEvent`: what has happened, as a line of JSON for a program of the user's. `docs/watching.md` lists the fields.

mod hook;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::files::{ResultRecord, Verdict};
use hook::Hook;

/// Where one worker, or the process as a whole, announces its events.
#[derive(Clone, Default)]
pub struct Events {
    hook: Option<Arc<Hook>>,
    worker: Option<usize>,
}

impl Events {
    /// `command` is the program and its arguments.
    pub fn start(command: Option<&[String]>) -> Self {
        Self { hook: command.map(|command| Arc::new(Hook::start(command.to_vec()))), worker: None }
    }

    pub fn of_worker(&self, worker: usize) -> Self {
        Self { worker: Some(worker), ..self.clone() }
    }

    /// A result has been written. A factor or a prime is a second event, with the same fields.
    pub fn result(&self, result: &ResultRecord, message: &str) {
        let details = json!({"exponent": result.exponent, "result": result.to_json()});
        self.send("result", message, &details);
        match result.status {
            Some(Verdict::Factor) => self.send("factor", message, &details),
            // With known factors, it is only what they leave that is prime.
            Some(Verdict::Prime) if result.known_factors.is_none() => self.send("prime", message, &details),
            _ => {}
        }
    }

    pub fn error(&self, message: &str, exponent: Option<u32>) {
        self.send("error", message, &json!({"exponent": exponent}));
    }

    pub fn idle(&self, message: &str) {
        self.send("idle", message, &json!({}));
    }

    /// Gives the hook its last events, without waiting long for it.
    pub fn finish(&self) {
        self.hook.as_ref().inspect(|hook| hook.finish());
    }

    fn send(&self, event: &'static str, message: &str, details: &Value) {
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
        hook.send(event, format!("{line}\n"));
    }
}
