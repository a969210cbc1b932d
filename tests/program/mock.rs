//! `tools/primenet_mock.py`, and a work folder that talks to it and to no other server.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::harness::{Folder, Output, eventually};

pub struct Mock {
    pub folder: Folder,
    server: Child,
}

impl Mock {
    /// `offers` are assignments for 2^n − 1, and `faults` are split at blanks.
    pub fn start(offers: &[&str], faults: &str) -> Self {
        let folder = Folder::new();
        let mut command = Command::new(if cfg!(windows) { "python" } else { "python3" });
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tools/primenet_mock.py"));
        command.arg("--log").arg(folder.path("calls.jsonl"));
        command.args(offers.iter().map(|offer| format!("--assign=A=1&b=2&c=-1&{offer}")));
        command.args(faults.split_whitespace().map(|fault| format!("--fault={fault}")));
        let mut server =
            command.stdout(Stdio::piped()).spawn().expect("the mock needs Python 3; tools/test installs it");
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(url.starts_with("http://127.0.0.1:"));
        folder.write("config.txt", format!("-engine cpu -primenet -server {url} -user ada -cpu attic -checkIn 200ms"));
        Self { folder, server }
    }

    /// Every request so far. None may have broken the protocol.
    pub fn calls(&self) -> Vec<Value> {
        let calls: Vec<Value> = self.folder.read("calls.jsonl").lines().flat_map(serde_json::from_str).collect();
        assert_eq!(calls.iter().find(|call| !call["violation"].is_null()), None);
        calls
    }

    pub fn count(&self, name: &str) -> usize {
        self.calls().iter().filter(|call| call["call"] == name).count()
    }

    /// The fields of the requests of one kind that the server carried out.
    pub fn accepted(&self, name: &str) -> Vec<Value> {
        let calls = self.calls().into_iter().filter(|call| call["call"] == name && call["code"] == 0);
        calls.map(|call| call["fields"].clone()).collect()
    }

    pub fn values(&self, name: &str, field: &str) -> Vec<String> {
        self.accepted(name).iter().filter_map(|fields| Some(fields[field].as_str()?.to_owned())).collect()
    }

    /// Waits until the folder has this many results, all of them acknowledged, and no proof is left to upload.
    #[track_caller]
    pub fn wait_until_settled(&self, results: usize) {
        eventually("all is sent", || {
            self.calls();
            self.folder.read("primenet-sent.txt").lines().count() == results && self.folder.list("proof", "").is_empty()
        });
    }

    #[track_caller]
    pub fn assert_each_result_arrived_once(&self) {
        let mut written: Vec<_> = self.folder.results().iter().map(Value::to_string).collect();
        let mut arrived = self.values("ar", "m");
        written.sort();
        arrived.sort();
        assert_eq!(arrived, written);
    }

    /// Runs prpll in the folder without its client, as before PrimeNet was switched on.
    #[track_caller]
    pub fn run_offline(&self, flags: &str, code: i32) -> Output {
        let config = self.folder.read("config.txt");
        self.folder.write("config.txt", "-engine cpu");
        let output = self.folder.run(flags, code);
        self.folder.write("config.txt", config);
        output
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
