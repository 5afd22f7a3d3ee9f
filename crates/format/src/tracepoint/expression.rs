//! Parses the C that follows `print fmt:`.

use super::field::{Field, type_size};

/// Deeper expressions than this are not printed. The kernel's deepest are about 40.
const DEEPEST: usize = 128;

/// Binary operators by falling length, so that the first match is the whole token, each with its
/// precedence.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<=", 7),
    (">=", 7),
    ("<<", 8),
    (">>", 8),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

#[derive(Clone, Debug)]
pub(super) enum Expression {
    Integer(i64),
    Text(String),
    /// By its index in the format.
    Field(usize),
    /// A name that the kernel left unresolved, such as an enum's.
    Unknown,
    Element(Box<[Expression; 2]>),
    Unary(char, Box<Expression>),
    Binary(&'static str, Box<[Expression; 2]>),
    Choice(Box<[Expression; 3]>),
    /// To an integer of this size and signedness.
    Cast(usize, bool, Box<Expression>),
    Call(String, Vec<Expression>),
    Braces(Vec<Expression>),
}

/// The format string and its arguments.
pub(super) fn parse(
    text: &str,
    fields: &[Field],
    long_size: u8,
) -> Option<(String, Vec<Expression>)> {
    let mut parser = Parser { rest: text, fields, long_size };
    let mut arguments = parser.list("", 0)?.into_iter();
    match arguments.next()? {
        Expression::Text(format) if parser.rest.is_empty() => Some((format, arguments.collect())),
        _ => None,
    }
}

struct Parser<'a> {
    rest: &'a str,
    fields: &'a [Field],
    long_size: u8,
}

fn deeper(depth: usize) -> Option<usize> {
    (depth < DEEPEST).then_some(depth + 1)
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    fn list(&mut self, end: &str, depth: usize) -> Option<Vec<Expression>> {
        let mut items = Vec::new();
        while end.is_empty() || !self.eat(end) {
            items.push(self.choice(depth)?);
            if !self.eat(",") {
                self.expect(end)?;
                break;
            }
        }
        Some(items)
    }

    fn choice(&mut self, depth: usize) -> Option<Expression> {
        let depth = deeper(depth)?;
        let condition = self.binary(0, depth)?;
        if !self.eat("?") {
            return Some(condition);
        }
        let then = self.choice(depth)?;
        self.expect(":")?;
        Some(Expression::Choice(Box::new([condition, then, self.choice(depth)?])))
    }

    fn binary(&mut self, above: u8, mut depth: usize) -> Option<Expression> {
        let mut left = self.unary(depth)?;
        while let Some(&(operator, precedence)) =
            OPERATORS.iter().find(|(operator, _)| self.rest.trim_start().starts_with(operator))
            && precedence > above
        {
            self.eat(operator);
            depth = deeper(depth)?;
            left = Expression::Binary(operator, Box::new([left, self.binary(precedence, depth)?]));
        }
        Some(left)
    }

    fn unary(&mut self, depth: usize) -> Option<Expression> {
        let depth = deeper(depth)?;
        if let Some(operator) =
            ['-', '~', '!', '+', '&'].into_iter().find(|c| self.eat(c.encode_utf8(&mut [0; 4])))
        {
            return Some(Expression::Unary(operator, Box::new(self.unary(depth)?)));
        }
        if let Some(name) = self.cast() {
            let signed = !(name.starts_with('u')
                || name.starts_with("__u")
                || name.contains(['*'])
                || name.ends_with("_t"));
            let size = type_size(name, self.long_size);
            return Some(Expression::Cast(size, signed, Box::new(self.unary(depth)?)));
        }
        let operand = self.operand(depth)?;
        if !self.eat("[") {
            return Some(operand);
        }
        let index = self.choice(depth)?;
        self.expect("]")?;
        Some(Expression::Element(Box::new([operand, index])))
    }

    /// Without the kernel's typedefs, a cast is known by its shape: words in brackets, and then
    /// something that can only start an operand.
    fn cast(&mut self) -> Option<&'a str> {
        let (name, after) = self.rest.trim_start().strip_prefix('(')?.split_once(')')?;
        let name = name.trim();
        let is_type = name.starts_with(|c: char| is_word(c) && !c.is_ascii_digit())
            && name.chars().all(|c| is_word(c) || matches!(c, ' ' | '*'));
        let is_builtin =
            name.contains([' ', '*']) || matches!(name, "int" | "long" | "u64" | "u32");
        let operand_follows = after.trim_start().starts_with(|c| is_word(c) || "(~\"".contains(c));
        (is_type && (is_builtin || operand_follows)).then_some(())?;
        self.rest = after;
        Some(name)
    }

    fn operand(&mut self, depth: usize) -> Option<Expression> {
        if self.eat("(") {
            let inner = self.choice(depth)?;
            return self.expect(")").map(|()| inner);
        } else if self.eat("{") {
            return self.list("}", depth).map(Expression::Braces);
        } else if self.eat("'") {
            return self.quoted('\'')?.chars().next().map(|c| Expression::Integer(c as i64));
        } else if self.rest.starts_with('"') {
            let mut text = String::new();
            while self.eat("\"") {
                text += &self.quoted('"')?;
            }
            return Some(Expression::Text(text));
        }
        let mut word = self.word();
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            return integer(word).map(Expression::Integer);
        } else if word == "sizeof" {
            let (name, after) = self.rest.trim_start().strip_prefix('(')?.split_once(')')?;
            self.rest = after;
            return Some(Expression::Integer(type_size(name, self.long_size) as i64));
        } else if !word.is_empty() && self.eat("(") {
            return Some(Expression::Call(word.to_owned(), self.list(")", depth)?));
        } else if word == "REC" {
            self.expect("->")?;
            word = self.word();
        }
        let field = self.fields.iter().position(|field| field.name == word);
        (!word.is_empty()).then(|| field.map_or(Expression::Unknown, Expression::Field))
    }

    /// What comes before the closing `quote`.
    fn quoted(&mut self, quote: char) -> Option<String> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            text.push(match characters.next()? {
                '\\' => match characters.next()? {
                    'n' => '\n',
                    't' => '\t',
                    '0' => '\0',
                    other => other,
                },
                character if character == quote => break,
                character => character,
            });
        }
        self.rest = characters.as_str();
        Some(text)
    }
}

fn integer(literal: &str) -> Option<i64> {
    let digits = literal.trim_end_matches(['u', 'U', 'l', 'L']);
    let value = match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    Some(value.ok()? as i64)
}
