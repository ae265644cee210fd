//! Results on standard output.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints a line. Unlike `println!`, it does not panic on a closed pipe.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub fn json(value: &serde_json::Value) -> io::Result<()> {
    line(format_args!("{value:#}"))
}

/// Escapes what a terminal would obey. Names of devices and files come from outside.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let show = |c: char| {
        if c.is_control() || reorders(c) { c.escape_default().to_string() } else { c.into() }
    };
    text.chars().map(show).collect()
}

/// Prints rows in aligned columns, with every cell made [`printable`].
pub fn table<const N: usize>(rows: &[[String; N]]) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    rows.iter().try_for_each(|row| {
        let pad = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width - cell.chars().count())
        };
        line(row.iter().zip(widths).map(pad).collect::<Vec<_>>().join("  ").trim_end())
    })
}

/// Prints what was found of something, and what to do about it.
pub fn finding(outcome: &str, subject: &str, reason: &str, remedy: Option<&str>) -> io::Result<()> {
    line(format_args!("{outcome:<10}  {}", printable(subject)))?;
    line(format_args!("{:<10}  {}", "", printable(reason)))?;
    remedy.map_or(Ok(()), |it| line(format_args!("{:<10}  Remedy: {}", "", printable(it))))
}

/// A size for people to read.
pub fn bytes(count: usize) -> String {
    match count as f64 / f64::from(1 << 20) {
        mib if mib < 1024.0 => format!("{mib:.0} MiB"),
        mib => format!("{:.1} GiB", mib / 1024.0),
    }
}
