#!/usr/bin/env python3
"""A hook for prpll's -onEvent, which posts each event to a web address or sends it by mail.

    -onEvent "python3 notify.py --url https://example.org/my-hook"
    -onEvent "python3 notify.py --mail me@example.org --smtp smtp.example.org:587"

A mail server that wants a login gets NOTIFY_USER and NOTIFY_PASSWORD from the environment, and only over TLS.
Try it with prpll -testEvent.
"""

import argparse
import json
import os
import smtplib
import ssl
import sys
import urllib.request
from email.message import EmailMessage
from typing import Any

Event = dict[str, Any]

USUAL_EVENTS = "factor,prime,error,idle,stop"
# prpll ends a hook after a minute.
TIMEOUT_SECONDS = 25


def post(url: str, event: Event, text: str) -> None:
    # Chat services show the field `text` or `content`, and other receivers get the whole event.
    body = json.dumps(event | {"text": text, "content": text}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json", "User-Agent": "prpll-notify"})
    urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()


def mail(address: str, server: str, event: Event, text: str) -> None:
    message = EmailMessage()
    message["From"] = message["To"] = address
    message["Subject"] = " ".join(text.split())[:120]
    message.set_content(f"{text}\n\n{json.dumps(event, indent=2, ensure_ascii=False)}")
    host, _, port = server.partition(":")
    with smtplib.SMTP(host, int(port or 25), timeout=TIMEOUT_SECONDS) as smtp:
        if user := os.environ.get("NOTIFY_USER"):
            smtp.starttls(context=ssl.create_default_context())
            smtp.login(user, os.environ["NOTIFY_PASSWORD"])
        smtp.send_message(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--url", help="post the event's JSON to this address")
    parser.add_argument("--mail", metavar="ADDRESS", help="send a mail to this address, and from it")
    parser.add_argument("--smtp", metavar="HOST:PORT", default="localhost:25", help="the mail server")
    parser.add_argument("--events", default=USUAL_EVENTS, help="the events to pass on, or all; default: %(default)s")
    arguments = parser.parse_args()
    if not (arguments.url or arguments.mail):
        parser.error("give --url or --mail")
    event = json.loads(sys.stdin.buffer.read())
    if arguments.events != "all" and event["event"] not in ["test", *arguments.events.split(",")]:
        return
    text = f"prpll {event['event']}: {event['message']}"
    if arguments.url:
        post(arguments.url, event, text)
    if arguments.mail:
        mail(arguments.mail, arguments.smtp, event, text)


if __name__ == "__main__":
    main()
