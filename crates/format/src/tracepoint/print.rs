//! Prints a sample as the kernel's `printk` would, or failing that as `name=value` pairs.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::Format;
use super::evaluate::Evaluator;
use super::expression::Expression;
use super::field::{Value, narrowed};

/// A field width beyond this is taken for damage.
const WIDEST: usize = 1024;

/// Names a kernel address: its symbol and the offset in it.
pub type KernelNames<'a> = &'a dyn Fn(u64) -> Option<(String, u64)>;

/// `%-08.3lx`, taken apart.
#[derive(Default)]
struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    size: usize,
    letter: char,
    /// What the kernel allows after `%p`.
    extension: &'a str,
}

impl Format {
    /// The text for a sample's raw data.
    pub fn print(&self, raw: &[u8], names: KernelNames) -> String {
        let evaluator = Evaluator { format: self, raw };
        let formatted = self.printer.as_ref().and_then(|(format, arguments)| {
            Printf { evaluator: &evaluator, rest: format, arguments: arguments.iter(), names }.run()
        });
        let mut text = formatted.unwrap_or_else(|| self.pairs(&evaluator));
        text.truncate(text.trim_end_matches('\n').len());
        text
    }

    fn pairs(&self, evaluator: &Evaluator) -> String {
        let pairs = self.own_fields().filter_map(|field| {
            let value = match field.value(evaluator.raw, self.order)? {
                Value::Integer(value) if field.is_pointer => format!("{value:#x}"),
                Value::Integer(value) if field.signed => value.to_string(),
                Value::Integer(value) => (value as u64).to_string(),
                Value::Text(text) => text.into_owned(),
                Value::Array(bytes, size) => {
                    let elements =
                        evaluator.elements(bytes, size).map(|value| format!("{value:#x}"));
                    format!("[{}]", elements.collect::<Vec<_>>().join(","))
                }
            };
            Some(format!("{}={value}", field.name))
        });
        pairs.collect::<Vec<_>>().join(" ")
    }
}

struct Printf<'a> {
    evaluator: &'a Evaluator<'a>,
    rest: &'a str,
    arguments: std::slice::Iter<'a, Expression>,
    names: KernelNames<'a>,
}

impl<'a> Printf<'a> {
    fn run(mut self) -> Option<String> {
        let mut text = String::new();
        while let Some((before, after)) = self.rest.split_once('%') {
            text.push_str(before);
            self.rest = after;
            let conversion = self.conversion()?;
            let body = self.convert(&conversion)?;
            text.push_str(&pad(body, &conversion));
        }
        Some(text + self.rest)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn number(&mut self) -> Option<usize> {
        let number = match self.take_while(|c| c == '*' || c.is_ascii_digit()) {
            "" => 0,
            "*" => self.evaluator.integer(self.arguments.next()?)?.try_into().ok()?,
            digits => digits.parse().ok()?,
        };
        Some(number.min(WIDEST))
    }

    fn conversion(&mut self) -> Option<Conversion<'a>> {
        let flags = self.take_while(|c| "-+ #0".contains(c));
        let mut conversion = Conversion { flags, width: self.number()?, ..Conversion::default() };
        if !self.take_while(|c| c == '.').is_empty() {
            conversion.precision = Some(self.number()?);
        }
        conversion.size = match self.take_while(|c| "hlLzZt".contains(c)) {
            "" => 4,
            "h" => 2,
            "hh" => 1,
            "ll" | "L" => 8,
            _ => self.evaluator.format.long_size.into(),
        };
        let mut characters = self.rest.chars();
        conversion.letter = characters.next()?;
        self.rest = characters.as_str();
        if conversion.letter == 'p' {
            conversion.extension = self.take_while(|c| c.is_ascii_alphanumeric());
        }
        Some(conversion)
    }

    fn convert(&mut self, conversion: &Conversion) -> Option<String> {
        let Conversion { letter, size, precision, flags, .. } = *conversion;
        if letter == '%' {
            return Some("%".to_owned());
        }
        let value = match (letter, self.evaluator.value(self.arguments.next()?)?) {
            ('s', Value::Text(text)) => {
                return Some(text.chars().take(precision.unwrap_or(usize::MAX)).collect());
            }
            ('s', Value::Array(bytes, 1)) => return Some(crate::bytes::text(bytes).into_owned()),
            ('s', Value::Integer(address)) => {
                return self.evaluator.format.strings.get(&(address as u64)).cloned();
            }
            ('p', value) => return self.pointer(conversion.extension, value),
            (_, Value::Integer(value)) => narrowed(value, size, matches!(letter, 'd' | 'i')),
            _ => return None,
        };
        let digits = precision.unwrap_or(0);
        let alternate = |prefix| if flags.contains('#') && value != 0 { prefix } else { "" };
        Some(match letter {
            'd' | 'i' if value < 0 => format!("-{:0digits$}", value.unsigned_abs()),
            'd' | 'i' if flags.contains('+') => format!("+{value:0digits$}"),
            'd' | 'i' | 'u' => format!("{:0digits$}", value as u64),
            'x' => format!("{}{value:0digits$x}", alternate("0x")),
            'X' => format!("{}{value:0digits$X}", alternate("0X")),
            'o' => format!("{}{value:0digits$o}", alternate("0")),
            'c' => char::from(value as u8).to_string(),
            _ => return None,
        })
    }

    fn pointer(&self, extension: &str, value: Value) -> Option<String> {
        Some(match (extension, value) {
            ("" | "K" | "x", Value::Integer(0)) => "(nil)".to_owned(),
            ("" | "K" | "x" | "s" | "f" | "S" | "F", Value::Integer(address)) => {
                let address =
                    narrowed(address, self.evaluator.format.long_size.into(), false) as u64;
                let is_code = matches!(extension, "s" | "f" | "S" | "F");
                match is_code.then(|| (self.names)(address)).flatten() {
                    Some((name, _)) if matches!(extension, "s" | "f") => name,
                    Some((name, offset)) => format!("{name}+{offset:#x}"),
                    None => format!("{address:#x}"),
                }
            }
            ("I4", Value::Array(bytes, _)) => {
                Ipv4Addr::from(*bytes.first_chunk::<4>()?).to_string()
            }
            ("I6" | "I6c", Value::Array(bytes, _)) => {
                Ipv6Addr::from(*bytes.first_chunk::<16>()?).to_string()
            }
            ("M", Value::Array(bytes, _)) => {
                bytes.first_chunk::<6>()?.map(|byte| format!("{byte:02x}")).join(":")
            }
            _ => return None,
        })
    }
}

fn pad(body: String, Conversion { flags, width, letter, .. }: &Conversion) -> String {
    if flags.contains('-') {
        format!("{body:<width$}")
    } else if flags.contains('0') && !matches!(letter, 's' | 'c') {
        let lead =
            ["-", "+", "0x", "0X"].into_iter().find(|lead| body.starts_with(lead)).unwrap_or("");
        format!("{lead}{:0>1$}", &body[lead.len()..], width.saturating_sub(lead.len()))
    } else {
        format!("{body:>width$}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::ByteOrder;

    /// Prints a sample in which `n` is -2, `bits` is 5 and `name` is "ab".
    fn print(print_format: &str) -> String {
        let text = format!(
            "name: test\nID: 7\nformat:\n\
             \tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\
             \tfield:short n;\toffset:2;\tsize:2;\tsigned:1;\n\
             \tfield:unsigned int bits;\toffset:4;\tsize:4;\tsigned:0;\n\
             \tfield:__data_loc char[] name;\toffset:8;\tsize:4;\tsigned:0;\n\
             \nprint fmt: {print_format}\n"
        );
        let (_, format) = Format::parse("t", &text, ByteOrder::Little, 8).unwrap();
        format.print(&[7, 0, 0xfe, 0xff, 5, 0, 0, 0, 12, 0, 3, 0, b'a', b'b', 0], &|_| None)
    }

    #[test]
    fn conversions_and_operators_are_those_of_c() {
        assert_eq!(
            print(r#""%d %u %04d %#06x%%", REC->n, REC->n, REC->n, REC->bits"#),
            "-2 4294967294 -002 0x0005%"
        );
        assert_eq!(print(r#""[%-3s]" "%d", __get_str(name), 1 + 2 * 3 << 1 | 1"#), "[ab ]15");
        assert_eq!(
            print(r#""%s %lu", REC->n < 0 ? "neg" : "pos", (unsigned char)(REC->n)"#),
            "neg 254"
        );
    }

    #[test]
    fn flags_and_symbols_are_named() {
        assert_eq!(print(r#""%s", __print_flags(REC->bits, "|", {1, "A"}, {2, "B"})"#), "A|0x4");
        assert_eq!(
            print(r#""%s", __print_symbolic(REC->bits, {OTHER, "X"}, {(1 << 2) + 1, "FIVE"})"#),
            "FIVE"
        );
    }

    #[test]
    fn what_cannot_be_worked_out_is_printed_as_fields() {
        let nested = format!("\"%d\", {}1{}", "(".repeat(100_000), ")".repeat(100_000));
        let chained = format!("\"%d\", 1{}", "+1".repeat(100_000));
        for format in
            [r#""%s", kernel_only(REC->n)"#, r#""%d", 1 / 0"#, r#""%d %d", 1"#, &nested, &chained]
        {
            assert_eq!(print(format), "n=-2 bits=5 name=ab");
        }
    }
}
