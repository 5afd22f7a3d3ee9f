//! The grammar of perf's metric language.
//!
//! ```text
//! formula = chain ["if" chain "else" formula]
//! chain   = operand {OPERATOR operand}     loosest first:  |   ^   &   < >   + -   * / %
//! operand = NUMBER | "#" LITERAL | NAME | "-" operand | "(" formula ")"
//!         | FUNCTION "(" formula "," formula ")" | QUERY "(" NAME ")"
//! ```
//!
//! In a name, `@` stands for `/`, and a backslash takes the next character as it is.

use std::ops::Range;

use crate::event::Fault;

/// How deep brackets, signs and conditions may nest.
pub(super) const NESTING_LIMIT: usize = 64;

/// The longest formula, in bytes.
const LENGTH_LIMIT: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub(super) enum Formula {
    Number(f64),
    /// A fact about the machine, such as `#num_cores`, in lower case and without the sign.
    Literal(String),
    /// An event or another metric.
    Name(String),
    Query(Query, String),
    /// A value, and operations to apply to it in order. A long sum stays shallow this way.
    Chain(Box<Formula>, Vec<(Operator, Formula)>),
    /// The condition, the value if it holds, and the value otherwise.
    If(Box<[Formula; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Query {
    HasEvent,
    SourceCount,
    CpuIs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    Xor,
    And,
    Less,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    /// `d_ratio`: a division that is defined to be 0 when the divisor is.
    Ratio,
}

impl Operator {
    /// The operator that `sign` stands for, and how tightly it binds.
    fn of(sign: char) -> Option<(Self, u8)> {
        Some(match sign {
            '|' => (Self::Or, 0),
            '^' => (Self::Xor, 1),
            '&' => (Self::And, 2),
            '<' => (Self::Less, 3),
            '>' => (Self::Greater, 3),
            '+' => (Self::Add, 4),
            '-' => (Self::Subtract, 4),
            '*' => (Self::Multiply, 5),
            '/' => (Self::Divide, 5),
            '%' => (Self::Remainder, 5),
            _ => return None,
        })
    }

    /// `None` where the result is no number, as after a division by zero.
    pub(super) fn apply(self, a: f64, b: f64) -> Option<f64> {
        let result = match self {
            Self::Or => f64::from(a != 0.0 || b != 0.0),
            Self::Xor => f64::from((a != 0.0) != (b != 0.0)),
            Self::And => f64::from(a != 0.0 && b != 0.0),
            Self::Less => f64::from(a < b),
            Self::Greater => f64::from(a > b),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Ratio if b == 0.0 => 0.0,
            Self::Divide | Self::Ratio => a / b,
            Self::Remainder => a.trunc() % b.trunc(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        };
        result.is_finite().then_some(result)
    }
}

pub(super) fn parse(text: &str) -> Result<Formula, Fault> {
    if text.len() > LENGTH_LIMIT {
        return Err(Fault::syntax(0..0, format!("a formula may be {LENGTH_LIMIT} bytes at most")));
    }
    let mut parser = Parser { text, at: 0, depth: 0 };
    let formula = parser.formula()?;
    if parser.peek().is_some() { Err(parser.expected("an operator")) } else { Ok(formula) }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The next character that is not a blank.
    fn peek(&mut self) -> Option<char> {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest.chars().next()
    }

    fn here(&mut self) -> Range<usize> {
        let length = self.peek().map_or(0, char::len_utf8);
        self.at..self.at + length
    }

    fn expected(&mut self, what: &str) -> Fault {
        let found = self.peek().map_or("the end".to_owned(), |c| format!("{c:?}"));
        Fault::syntax(self.here(), format!("expected {what}, but found {found}"))
    }

    fn eat(&mut self, sign: char) -> bool {
        let found = self.peek() == Some(sign);
        self.at += usize::from(found);
        found
    }

    fn require(&mut self, sign: char) -> Result<(), Fault> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("'{sign}'"))) }
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.word() == keyword;
        if found {
            *self = ahead;
        }
        found
    }

    /// A name or a number, as written. It may be empty.
    fn word(&mut self) -> &'a str {
        self.peek();
        let rest = &self.text[self.at..];
        let mut escaped = false;
        let ends = |&(at, c): &(usize, char)| {
            let mantissa = || rest[..at].strip_suffix(['e', 'E']).and_then(decimal).is_some();
            let inside = escaped
                || c.is_ascii_alphanumeric()
                || "_.:@?=\\".contains(c)
                || ("+-".contains(c) && mantissa());
            escaped = !escaped && c == '\\';
            !inside
        };
        let length = rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at);
        self.at += length;
        &rest[..length]
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        if self.depth == NESTING_LIMIT {
            let message = format!("a formula may nest {NESTING_LIMIT} deep at most");
            return Err(Fault::syntax(self.here(), message));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn formula(&mut self) -> Result<Formula, Fault> {
        let value = self.chain(0)?;
        if !self.eat_keyword("if") {
            return Ok(value);
        }
        let condition = self.chain(0)?;
        if !self.eat_keyword("else") {
            return Err(self.expected("'else'"));
        }
        Ok(Formula::If(Box::new([condition, value, self.nested(Self::formula)?])))
    }

    /// Operands joined by operators that bind at least as tightly as `loosest`.
    fn chain(&mut self, loosest: u8) -> Result<Formula, Fault> {
        let first = self.operand()?;
        let mut operations = Vec::new();
        while let Some((operator, binding)) = self.peek().and_then(Operator::of)
            && binding >= loosest
        {
            self.at += 1;
            operations.push((operator, self.chain(binding + 1)?));
        }
        Ok(if operations.is_empty() { first } else { Formula::Chain(Box::new(first), operations) })
    }

    fn operand(&mut self) -> Result<Formula, Fault> {
        if self.eat('-') {
            let negated = (Operator::Subtract, self.nested(Self::operand)?);
            return Ok(Formula::Chain(Box::new(Formula::Number(0.0)), vec![negated]));
        }
        if self.eat('(') {
            let inner = self.nested(Self::formula)?;
            return self.require(')').map(|()| inner);
        }
        if self.eat('#') {
            return Ok(Formula::Literal(self.name()?.to_ascii_lowercase()));
        }
        let mut ahead = *self;
        if let Some(number) = decimal(ahead.word()) {
            *self = ahead;
            return Ok(Formula::Number(number));
        }
        let start = self.here().start;
        let name = self.name()?;
        let span = start..self.at;
        if self.eat('(') { self.call(&name, span) } else { Ok(Formula::Name(name)) }
    }

    fn name(&mut self) -> Result<String, Fault> {
        let mut before = *self;
        let mut written = match self.word() {
            "" | "if" | "else" => return Err(before.expected("an event, a metric or a number")),
            word => word.chars(),
        };
        let mut name = String::new();
        while let Some(c) = written.next() {
            match c {
                '\\' => name.extend(written.next()),
                '@' => name.push('/'),
                _ => name.push(c),
            }
        }
        Ok(name)
    }

    /// The arguments of `function`, after the opening bracket.
    fn call(&mut self, function: &str, span: Range<usize>) -> Result<Formula, Fault> {
        let call = match function {
            "min" => self.pair(Operator::Min)?,
            "max" => self.pair(Operator::Max)?,
            "d_ratio" => self.pair(Operator::Ratio)?,
            "has_event" => Formula::Query(Query::HasEvent, self.name()?),
            "source_count" => Formula::Query(Query::SourceCount, self.name()?),
            "strcmp_cpuid_str" => Formula::Query(Query::CpuIs, self.name()?),
            _ => {
                let known = "min, max, d_ratio, has_event, source_count and strcmp_cpuid_str";
                return Err(Fault::syntax(span, format!("the functions are {known}")));
            }
        };
        self.require(')').map(|()| call)
    }

    fn pair(&mut self, operator: Operator) -> Result<Formula, Fault> {
        let first = self.nested(Self::formula)?;
        self.require(',')?;
        Ok(Formula::Chain(Box::new(first), vec![(operator, self.nested(Self::formula)?)]))
    }
}

/// A number that starts with a digit or a point, which `inf` and `nan` do not.
fn decimal(word: &str) -> Option<f64> {
    let numeric = word.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    word.parse().ok().filter(|number: &f64| numeric && number.is_finite())
}
