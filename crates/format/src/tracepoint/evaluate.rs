//! Works out a print format's arguments for one sample.

use super::Format;
use super::expression::Expression;
use super::field::{self, Value};

pub(super) struct Evaluator<'a> {
    pub(super) format: &'a Format,
    pub(super) raw: &'a [u8],
}

impl<'a> Evaluator<'a> {
    /// `None` for what only the kernel can work out.
    pub(super) fn value(&self, expression: &'a Expression) -> Option<Value<'a>> {
        let integer = match expression {
            Expression::Integer(value) => *value,
            Expression::Text(text) => return Some(Value::Text(text.into())),
            Expression::Field(index) => {
                return self.format.fields[*index].value(self.raw, self.format.order);
            }
            Expression::Unknown | Expression::Braces(_) => return None,
            Expression::Call(name, arguments) => return self.call(name, arguments),
            Expression::Unary('&', operand) => return self.value(operand),
            Expression::Choice(parts) => {
                let [condition, then, otherwise] = &**parts;
                return self.value(if self.integer(condition)? != 0 { then } else { otherwise });
            }
            Expression::Cast(size, signed, operand) => match self.value(operand)? {
                Value::Integer(value) => field::narrowed(value, *size, *signed),
                other => return Some(other),
            },
            Expression::Element(parts) => {
                let index = usize::try_from(self.integer(&parts[1])?).ok()?;
                match self.value(&parts[0])? {
                    Value::Array(bytes, size) => self.elements(bytes, size).nth(index)?,
                    Value::Text(_) => (*self.bytes(&parts[0])?.get(index)?).into(),
                    Value::Integer(_) => return None,
                }
            }
            Expression::Unary(operator, operand) => match (operator, self.integer(operand)?) {
                ('-', value) => value.wrapping_neg(),
                ('~', value) => !value,
                ('!', value) => (value == 0).into(),
                (_, value) => value,
            },
            Expression::Binary(operator, parts) => {
                binary(operator, self.integer(&parts[0])?, self.integer(&parts[1])?)?
            }
        };
        Some(Value::Integer(integer))
    }

    pub(super) fn integer(&self, expression: &'a Expression) -> Option<i64> {
        match self.value(expression)? {
            Value::Integer(value) => Some(value),
            _ => None,
        }
    }

    fn text(&self, expression: &'a Expression) -> Option<String> {
        match self.value(expression)? {
            Value::Text(text) => Some(text.into_owned()),
            _ => None,
        }
    }

    fn bytes(&self, expression: &'a Expression) -> Option<&'a [u8]> {
        match expression {
            Expression::Field(index) => {
                self.format.fields[*index].bytes(self.raw, self.format.order)
            }
            Expression::Cast(.., operand) | Expression::Unary('&', operand) => self.bytes(operand),
            Expression::Call(name, arguments) if name.starts_with("__get_") => {
                self.bytes(arguments.first()?)
            }
            _ => None,
        }
    }

    pub(super) fn elements(&self, bytes: &'a [u8], size: usize) -> impl Iterator<Item = i64> {
        bytes
            .chunks_exact(size.max(1))
            .filter_map(|element| field::integer(element, false, self.format.order))
    }

    /// The `{value, "name"}` pairs of a table. Those with a value that is unknown here are left out.
    fn table(&self, entries: &'a [Expression]) -> impl Iterator<Item = (i64, String)> {
        entries.iter().filter_map(|entry| match entry {
            Expression::Braces(pair) => self.integer(pair.first()?).zip(self.text(pair.get(1)?)),
            _ => None,
        })
    }

    fn call(&self, name: &str, arguments: &'a [Expression]) -> Option<Value<'a>> {
        let count = |expression| usize::try_from(self.integer(expression)?).ok();
        let text = match (name.replace("_rel_", "_").trim_end_matches("_u64"), arguments) {
            ("__get_str" | "__get_dynamic_array" | "__builtin_expect", [value, ..]) => {
                return self.value(value);
            }
            ("__get_dynamic_array_len", [array]) => {
                return Some(Value::Integer(self.bytes(array)?.len() as i64));
            }
            ("__print_symbolic", [value, table @ ..]) => {
                let value = self.integer(value)?;
                let name = self.table(table).find(|(listed, _)| *listed == value);
                name.map_or_else(|| format!("{value:#x}"), |(_, name)| name)
            }
            ("__print_flags", [value, separator, table @ ..]) => {
                flags(self.integer(value)?, self.table(table)).join(&self.text(separator)?)
            }
            (name @ ("__print_hex" | "__print_hex_str"), [array, length]) => {
                let bytes = self.bytes(array)?.iter().take(count(length)?);
                let bytes: Vec<_> = bytes.map(|byte| format!("{byte:02x}")).collect();
                bytes.join(if name == "__print_hex" { " " } else { "" })
            }
            ("__print_array", [array, length, size]) => {
                let elements = self.elements(self.bytes(array)?, count(size)?).take(count(length)?);
                elements.map(|element| (element as u64).to_string()).collect::<Vec<_>>().join(" ")
            }
            _ => return None,
        };
        Some(Value::Text(text.into()))
    }
}

/// The names of the set bits, and then any that have none.
fn flags(mut value: i64, table: impl Iterator<Item = (i64, String)>) -> Vec<String> {
    let mut names = Vec::new();
    for (bits, name) in table {
        if bits != 0 && value & bits == bits {
            names.push(name);
            value &= !bits;
        }
    }
    names.extend((value != 0).then(|| format!("{value:#x}")));
    names
}

fn binary(operator: &str, left: i64, right: i64) -> Option<i64> {
    Some(match operator {
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<<" => left.checked_shl(right.try_into().ok()?)?,
        ">>" => (left as u64).checked_shr(right.try_into().ok()?)? as i64,
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "+" => left.wrapping_add(right),
        "-" => left.wrapping_sub(right),
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right)?,
        _ => left.checked_rem(right)?,
    })
}
