#!/usr/bin/env python3
"""A strict stand-in for PrimeNet, on the loopback only. It prints its URL, then serves until it is killed.

It logs one JSON object for each request: `call`, `fields`, the `code` that it answered (null if the request was not
processed), any injected `fault`, and any `violation` of the protocol, which it also answers with an error.
"""

import argparse
import hashlib
import json
import random
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Fields = dict[str, str]
Reply = tuple[int, bytes]

ID = "[0-9A-Fa-f]{32}"
WHOLE = r"\d+"
NUMBER = r"\d+(\.\d+)?"
NAME = "[ -~]{1,20}"


def hex_digits(count: int) -> str:
    return f"[0-9A-Fa-f]{{{count}}}"


# Each request's fields, with the pattern of their values. A name that ends in "?" is optional.
SIGNED = {"g": ID, "ss": "19191919", "sh": "(ABCD){8}"}
MERSENNE = {"A": "1", "b": "2", "c": "-1"}
OPTIONS = ["w", "nw", "DaysOfWork", "DayMemory", "NightMemory", "Priority", "RunOnBattery"]
TRANSACTIONS: dict[str, Fields] = {
    "uc": {"hg": ID, "wg?": f"({ID})?", "a": r"(Linux64|Windows64|Mac OS X 64-bit),\w+,v[\w.-]+", "c": "[ -~]{4,64}"}
    | {"f": "[ -~]{0,64}", "L3?": WHOLE, "u?": NAME, "cn?": NAME}
    | dict.fromkeys(["L1", "L2", "np", "hp", "m", "s", "h", "r"], WHOLE),
    "po": {"c?": r"\d*"} | {f"{name}?": WHOLE for name in OPTIONS},
    "ga": {"c": WHOLE, "disk?": NUMBER, "min?": WHOLE, "max?": WHOLE, "cert?": NUMBER, "a?": WHOLE, "all?": "1"},
    "ra": {"c": WHOLE, "w": "3|4|100|101|150", "n": WHOLE},
    "ap": {"k": ID, "c": WHOLE, "p": r"\d\d?\.\d{4}", "d": WHOLE, "e": WHOLE}
    | {"stage?": "LL|PRP|CERT|S1|S2", "fftlen?": WHOLE},
    "ar": {"k": f"{ID}|0", "m": r"\{.*\}", "r": "2|5|100|101|150|151|200", "n": WHOLE, "d": "0|1", "fftlen?": WHOLE},
    "au": {"k": ID},
}
REGISTERED_LL = {"sf": NUMBER, "p1": "0|1"}
REGISTERED_PRP = {"A": "1", "b": "2", "C": "-1", "sf": NUMBER, "saved": NUMBER}
REGISTERED: dict[str, Fields] = {
    "3": {"A": "1", "b": "2", "C": "-1", "B1": WHOLE, "B2?": WHOLE},
    "4": REGISTERED_PRP,
    "100": REGISTERED_LL,
    "101": REGISTERED_LL,
    "150": REGISTERED_PRP,
}
PM1 = MERSENNE | {"B1": WHOLE, "B2?": WHOLE}
LL = {"sc": WHOLE, "ec": hex_digits(8)}
PRP = MERSENNE | {"ec": hex_digits(8), "base": "3", "gbz": "1", "sc?": WHOLE, "nkf?": WHOLE, "pp?": WHOLE, "ph?": ID}
RESULTS: dict[str, Fields] = {
    "2": PM1 | {"f": r"\d+(,\d+)*"},
    "5": PM1,
    "100": LL | {"rd": hex_digits(16)},
    "101": LL,
    "150": PRP | {"rd": hex_digits(16), "rt": "[1-5]"},
    "151": PRP,
    "200": MERSENNE | {"s3": hex_digits(64), "ec": hex_digits(8), "sc?": WHOLE},
}
MAX_POST_BYTES = 8_000_000
MIN_CHUNK_BYTES = 16
RANDOM_FAULTS = ["3", "11", "html", "cut", "lost", "dropped"]


class Violation(Exception):
    """The client broke the protocol."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Violation(complaint)


def check(fields: Fields, form: Fields) -> None:
    for name, pattern in form.items():
        value = fields.get(name.rstrip("?"))
        require(name.endswith("?") if value is None else re.fullmatch(pattern, value), f"{name}={value}")
    unknown = fields.keys() - {name.rstrip("?") for name in form}
    require(not unknown, f"unknown fields {sorted(unknown)}")


def md5(data: bytes) -> str:
    return hashlib.md5(data).hexdigest()


def answer(code: int, fields: Fields | None = None, detail: str | None = None) -> Reply:
    lines = {"pnErrorResult": code, "pnErrorDetail": detail or (f"error {code}" if code else "SUCCESS")}
    text = "".join(f"{name}={value}\n" for name, value in (lines | (fields or {})).items())
    return code, f"{text}==END==\n".encode()


def upload_error(status: int) -> Reply:
    return status, json.dumps({"error_status": status, "error_message": f"error {status}"}).encode()


@dataclass
class Upload:
    user: str
    exponent: str
    size: int = 0
    data: bytes = b""

    def is_complete(self) -> bool:
        return 0 < self.size == len(self.data)


@dataclass
class PrimeNet:
    """What the server knows, and how it answers a request that nothing disturbs."""

    offers: list[Fields]
    url: str = ""
    users: dict[str, str] = field(default_factory=dict)
    options: Fields = field(default_factory=lambda: {"od": "1"})
    assignments: dict[str, tuple[str, Fields]] = field(default_factory=dict)
    issued: int = 0
    results: set[str] = field(default_factory=set)
    uploads: dict[str, Upload] = field(default_factory=dict)

    def transact(self, call: str, fields: Fields) -> Reply:
        require(call in TRANSACTIONS, f"unknown transaction {call}")
        by_kind = {"ra": REGISTERED.get(fields.get("w", "")), "ar": RESULTS.get(fields.get("r", ""))}.get(call)
        check(fields, {"px": "GIMPS", "v": r"0\.95", "t": call} | SIGNED | TRANSACTIONS[call] | (by_kind or {}))
        if call != "uc" and fields["g"] not in self.users:
            return answer(30)
        transaction: Callable[[Fields], Reply] = getattr(self, call)
        return transaction(fields)

    def uc(self, fields: Fields) -> Reply:
        user = self.users[fields["g"]] = fields.get("u", "ANONYMOUS")
        names = {"u": user, "un": user, "cn": fields.get("cn", "computer")}
        return answer(0, {"g": fields["g"], "od": self.options["od"]} | names)

    def po(self, fields: Fields) -> Reply:
        changes = {name: fields[name] for name in OPTIONS if name in fields}
        self.options |= changes | {"od": str(int(self.options["od"]) + bool(changes))}
        return answer(0, self.options)

    def ga(self, fields: Fields) -> Reply:
        if "a" in fields:
            held = [work for worker, work in self.assignments.values() if worker == fields["c"]]
            index = int(fields["a"])
            require(index <= len(held), "no such assignment to recover")
            return answer(0, held[index - 1] if index else {"a": str(len(held))})
        offer = next((offer for offer in self.offers if (offer["w"] == "200") == ("cert" in fields)), None)
        if offer is None:
            return answer(40)
        self.offers.remove(offer)
        return answer(0, self.assign(fields["c"], offer))

    def ra(self, fields: Fields) -> Reply:
        if any(work["n"] == fields["n"] for _, work in self.assignments.values()):
            return answer(40)
        work = {name: fields[name] for name in ["w", "n", *REGISTERED[fields["w"]]] if name in fields}
        return answer(0, {"k": self.assign(fields["c"], work | MERSENNE)["k"]})

    def assign(self, worker: str, work: Fields) -> Fields:
        self.issued += 1
        work = {"k": md5(f"{self.issued} {work}".encode()).upper()} | work
        self.assignments[work["k"]] = (worker, work)
        return work

    def ap(self, fields: Fields) -> Reply:
        return answer(0 if fields["k"] in self.assignments else 43)

    def au(self, fields: Fields) -> Reply:
        return answer(0 if self.assignments.pop(fields["k"], None) else 43)

    def ar(self, fields: Fields) -> Reply:
        result = json.loads(fields["m"])
        self.check_agreement(fields, result)
        if fields["m"] in self.results:
            return answer(40)
        if fields["k"] != "0" and fields["k"] not in self.assignments:
            return answer(43)
        self.results.add(fields["m"])
        if fields["d"] == "1":
            self.assignments.pop(fields["k"], None)
        if "ph" in fields:
            self.uploads.setdefault(fields["ph"].lower(), Upload(self.users[fields["g"]], fields["n"]))
        return answer(0, detail="CPU credit is 0.0001 GHz-days.")

    @staticmethod
    def check_agreement(fields: Fields, result: dict[str, Any]) -> None:
        kinds = {"P-1F": 2, "P-1NF": 5, "LLC": 100, "LLP": 101, "PRP-3C": 150, "PRP-3P": 151, "Cert": 200}
        proof = result.get("proof", {})
        stated = {
            "r": kinds[result["worktype"] + result.get("status", "")],
            "k": result.get("aid", 0),
            "n": result["exponent"],
            "B1": result.get("b1"),
            "B2": result.get("b2"),
            "f": ",".join(result.get("factors", [])) or None,
            "s3": result.get("sha3-hash"),
            "pp": proof.get("power"),
            "ph": proof.get("md5"),
        }
        optional = {"rd": "res64", "rt": "residue-type", "sc": "shift-count", "ec": "error-code"}
        stated |= {name: result[key] for name, key in optional.items() if name in fields and key in result}
        for name, value in stated.items():
            require(str(fields.get(name)).upper() == str(value).upper(), f"{name} differs from the result's line")

    def start_value(self, fields: Fields) -> Reply:
        """Every Cert starts from 3."""
        check(fields, {"aid": ID})
        if fields["aid"] not in self.assignments:
            return upload_error(401)
        value = (3).to_bytes((int(self.assignments[fields["aid"]][1]["n"]) + 7) // 8, "little")
        return 0, md5(value).upper().encode() + value

    def begin_upload(self, fields: Fields) -> Reply:
        check(fields, {"UserID": NAME, "Exponent": WHOLE, "FileSize": WHOLE, "FileMD5": ID})
        upload = self.uploads.get(fields["FileMD5"])
        if upload is None or (upload.user, upload.exponent) != (fields["UserID"], fields["Exponent"]):
            return upload_error(401)
        if upload.is_complete():
            return upload_error(409)
        upload.size = int(fields["FileSize"])
        return self.need(upload, {"URLToUse": f"{self.url}/chunk?id=7"})

    def take_chunk(self, fields: Fields, content_type: str, body: bytes) -> Reply:
        check(fields, {"id": "7", "FileMD5": ID, "DataOffset": WHOLE, "DataSize": WHOLE, "DataMD5": ID})
        require(content_type.startswith("multipart/form-data") and len(body) <= MAX_POST_BYTES, "type or size of POST")
        form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
        [_, part] = form.walk()
        require(part["Content-Disposition"] == 'form-data; name="Data"' and not form.defects, "the form's part")
        chunk = part.get_payload(decode=True)
        assert isinstance(chunk, bytes)
        upload = self.uploads[fields["FileMD5"]]
        require(len(chunk) == int(fields["DataSize"]) >= MIN_CHUNK_BYTES, "DataSize")
        require(md5(chunk) == fields["DataMD5"] and int(fields["DataOffset"]) == len(upload.data), "chunk or offset")
        upload.data += chunk
        if len(upload.data) < upload.size:
            return self.need(upload, {})
        require(md5(upload.data) == fields["FileMD5"], "FileMD5")
        return 0, json.dumps({"FileUploaded": True}).encode()

    @staticmethod
    def need(upload: Upload, more: Fields) -> Reply:
        return 0, json.dumps({"need": {str(len(upload.data)): upload.size - 1}, **more}).encode()


class Server(ThreadingHTTPServer):
    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", arguments.port), Handler)
        offers = [dict(parse_qsl(offer)) for offer in arguments.assign]
        self.primenet = PrimeNet(offers, f"http://127.0.0.1:{self.server_port}")
        self.planned: list[list[str]] = [fault.split(":") for fault in arguments.fault]
        self.fault_rate: float = arguments.fault_rate
        self.random = random.Random(arguments.seed)
        self.log: Path = arguments.log
        self.lock = threading.Lock()

    def next_fault(self, call: str) -> str | None:
        planned = next((fault for fault in self.planned if fault[0] == call), None)
        if planned:
            self.planned.remove(planned)
            return None if planned[1] == "none" else planned[1]
        return self.random.choice(RANDOM_FAULTS) if self.random.random() < self.fault_rate else None

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients are killed in mid-request on purpose."""


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        pairs = parse_qsl(url.query, keep_blank_values=True)
        fields = dict(pairs)
        paths = {"/v5server/": fields.get("t"), "/proof_upload/": "upload", "/proof_get_data/": "start"}
        call = (paths if self.command == "GET" else {"/chunk": "chunk"}).get(url.path) or url.path
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return
        with self.server.lock:
            fault = self.server.next_fault(call)
            code, reply, violation = None, b"", None
            try:
                require(len(pairs) == len(fields) and len(self.path) < 4096, "a repeated field, or a long URL")
                if fault in (None, "lost", "cut", "garbled"):
                    code, reply = self.process(call, fields, body)
                elif fault and fault.isdigit():
                    reply = (answer if call in TRANSACTIONS else upload_error)(int(fault))[1]
            except (Violation, LookupError, ValueError) as error:
                violation = repr(error)
                code, reply = answer(7, detail=violation) if call in TRANSACTIONS else upload_error(400)
            entry = {"call": call, "fields": fields, "code": code, "fault": fault, "violation": violation}
            with self.server.log.open("a") as log:
                log.write(json.dumps(entry) + "\n")
        self.send(reply, fault, code if code and code >= 400 else 200)

    do_POST = do_GET

    def process(self, call: str, fields: Fields, body: bytes) -> Reply:
        primenet = self.server.primenet
        match call:
            case "upload":
                return primenet.begin_upload(fields)
            case "chunk":
                return primenet.take_chunk(fields, self.headers.get("Content-Type", ""), body)
            case "start":
                return primenet.start_value(fields)
        return primenet.transact(call, fields)

    def send(self, reply: bytes, fault: str | None, status: int) -> None:
        match fault:
            case "lost" | "dropped":
                return
            case "timeout":
                return time.sleep(600)
            case "cut":
                reply = reply[: len(reply) // 2]
            case "garbled":
                reply = reply[:-2] + bytes([reply[-2] ^ 1]) + reply[-1:]
            case "html":
                status, reply = 502, f"<html><body>Bad gateway for {self.path}</body></html>".encode()
            case "huge":
                reply = answer(0, {"padding": "x" * 10_000_000})[1]
            case "moved":
                status = 302
        self.send_response(status)
        if fault == "moved":
            self.send_header("Location", self.path)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *arguments: Any) -> None:
        """The JSON log says more."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument(
        "--assign", action="append", default=[], help="an assignment to hand out, such as w=101&n=9941&sf=60&p1=1"
    )
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="CALL:KIND",
        help="disturb the next such call (a transaction, upload, chunk or start): an error code; dropped, timeout, "
        "html, huge or moved in place of processing it; lost, cut or garbled after processing it; or none",
    )
    parser.add_argument("--fault-rate", type=float, default=0, help="the share of other calls to disturb at random")
    parser.add_argument("--seed", type=int, default=0)
    server = Server(parser.parse_args())
    print(server.primenet.url, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
