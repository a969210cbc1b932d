//! From an assignment to a work line and back.

use anyhow::{Context, Result, bail, ensure};

use super::transport::{Fields, Reply, fields, optional};
use crate::files::{Aid, Entry};
use crate::task::{Pm1Request, Work};

/// The depth of trial factoring that is sent for a line which gives none.
const DEFAULT_BITS: &str = "99";

/// The line for an assignment. Nothing but numbers gets from the server into it, and it must be one that we can run.
/// With `as_ll`, a first PRP test becomes an LL test.
pub fn work_line(aid: &Aid, reply: &Reply, max_exponent: u32, as_ll: bool) -> Result<(String, Entry)> {
    let field = |name: &str, default: Option<&'static str>| {
        let value = reply.get(name).or(default).with_context(|| format!("it lacks the field {name}"))?;
        let is_plain = |c: char| c.is_ascii_digit() || if name == "kf" { c == ',' } else { c == '.' || c == '-' };
        ensure!(value.chars().all(is_plain), "its field {name} is not a number");
        Ok(value)
    };
    let (bits, saved) = (("sf", Some(DEFAULT_BITS)), ("saved", Some("0")));
    let number = [("A", None), ("b", None), ("n", None), ("c", None)];
    let with_number = |more: &[_]| [&number[..], more].concat();
    let (keyword, names) = match reply.number("w") {
        Some(100) => ("Test", vec![("n", None), bits, ("p1", Some("1"))]),
        Some(101) => ("DoubleCheck", vec![("n", None), bits, ("p1", Some("1"))]),
        Some(150) if as_ll && !reply.has("dc") && reply.get("kf").is_none() => {
            let is_mersenne =
                [("A", "1"), ("b", "2"), ("c", "-1")].iter().all(|&(name, is)| reply.get(name) == Some(is));
            ensure!(is_mersenne, "it is not for a Mersenne number");
            let needs_pm1 = field("saved", Some("0"))?.parse().is_ok_and(|saved: f64| saved > 0.0);
            ("Test", vec![("n", None), bits, ("p1", Some(if needs_pm1 { "0" } else { "1" }))])
        }
        Some(150) => {
            let keyword = if reply.has("dc") { "PRPDC" } else { "PRP" };
            let kind = [("base", Some("3")), ("rt", Some(if reply.get("kf").is_some() { "5" } else { "1" }))];
            let has_kind = reply.has("base") || reply.has("rt");
            (keyword, with_number(&[&[bits, saved][..], if has_kind { &kind[..] } else { &[] }].concat()))
        }
        Some(4) => ("Pfactor", with_number(&[("sf", None), ("saved", None)])),
        Some(3) => ("Pminus1", with_number(&[("B1", None), ("B2", None)])),
        Some(200) => ("Cert", with_number(&[("ns", None)])),
        _ => bail!("it is a kind of work that prpll does not do"),
    };
    let values = names.into_iter().map(|(name, default)| field(name, default)).collect::<Result<Vec<_>>>()?;
    let mut line = format!("{keyword}={aid},{}", values.join(","));
    if reply.get("kf").is_some() {
        line += &format!(",\"{}\"", field("kf", None)?);
    }
    let entry = Entry::parse(&line)?;
    entry.check(max_exponent)?;
    Ok((line, entry))
}

/// The fields of the request to register a line. There are none for a Cert, which only the server can issue.
pub fn registration(entry: &Entry) -> Option<Fields> {
    let bits = entry.factored_bits.map_or(DEFAULT_BITS.to_owned(), |bits| bits.to_string());
    let (kind, details) = match entry.task.work {
        Work::Ll => {
            (100 + u32::from(entry.double_check), fields!["sf" = bits, "p1" = u8::from(entry.pm1_first.is_none())])
        }
        Work::Prp(_) => (150, fields!["sf" = bits, "saved" = entry.pm1_first.map_or(0.0, |pm1| pm1.tests_saved)]),
        Work::Pm1(Pm1Request { b1: Some(b1), b2, .. }) => {
            (3, [fields!["B1" = b1], optional("B2", b2.filter(|&b2| b2 > b1))].concat())
        }
        Work::Pm1(pm1) => (4, fields!["sf" = pm1.factored_bits.unwrap_or(0.0), "saved" = pm1.tests_saved]),
        Work::Cert { .. } => return None,
    };
    let number = if entry.task.work == Work::Ll { Fields::new() } else { fields!["A" = 1, "b" = 2, "C" = -1] };
    Some([fields!["w" = kind, "n" = entry.task.exponent], number, details].concat())
}

/// Whether the server could have made this assignment when it was asked to register the line.
pub fn is_registration_of(reply: &Reply, entry: &Entry) -> bool {
    let is_same_kind = matches!(
        (reply.number("w"), entry.task.work),
        (Some(100 | 101), Work::Ll) | (Some(150), Work::Prp(_)) | (Some(3 | 4), Work::Pm1(_))
    );
    is_same_kind && reply.number("n") == Some(entry.task.exponent)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(fields: &str) -> Result<String> {
        let aid = "A".repeat(32);
        let reply = Reply::parse(format!("pnErrorResult=0\n{}\n==END==", fields.replace('&', "\n")).as_bytes())?;
        Ok(work_line(&aid.parse()?, &reply, 100_000, false)?.0.replace(&aid, "AID"))
    }

    #[test]
    fn each_kind_of_assignment_gives_its_line() {
        for (fields, expected) in [
            ("w=100&sf=70&p1=0", "Test=AID,10007,70,0"),
            ("w=101&sf=70&p1=1", "DoubleCheck=AID,10007,70,1"),
            ("w=150", "PRP=AID,1,2,10007,-1,99,0"),
            ("w=150&sf=77&saved=1.3&base=3&rt=4&dc=1", "PRPDC=AID,1,2,10007,-1,77,1.3,3,4"),
            ("w=150&base=3&kf=240169,60282169", "PRP=AID,1,2,10007,-1,99,0,3,5,\"240169,60282169\""),
            ("w=4&sf=77&saved=2", "Pfactor=AID,1,2,10007,-1,77,2"),
            ("w=3&B1=100&B2=2000&kf=240169", "Pminus1=AID,1,2,10007,-1,100,2000,\"240169\""),
            ("w=200&ns=79", "Cert=AID,1,2,10007,-1,79"),
        ] {
            assert_eq!(line(&format!("A=1&b=2&n=10007&c=-1&{fields}")).unwrap(), expected);
        }
    }

    #[test]
    fn nothing_doubtful_becomes_a_line() {
        for fields in [
            "w=2",
            "w=200",
            "n=10005",
            "n=100003",
            "n=../x",
            "n=127\rPRP=521",
            "n=127,1",
            "sf=1#",
            "c=1",
            "base=5",
            "kf=7",
            "kf=240169\"",
        ] {
            assert!(line(&format!("w=150&A=1&b=2&n=10007&c=-1&{fields}")).is_err(), "{fields}");
        }
    }
}
