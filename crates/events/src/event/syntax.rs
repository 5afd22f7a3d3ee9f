//! The grammar of event strings, with no knowledge of any machine.
//!
//! ```text
//! list  = item {"," item}
//! item  = [NAME] "{" event {"," event} "}" [":" MODIFIERS] | event
//! event = head ["/" [term {"," term}] "/"] [[":"] MODIFIERS]
//! head  = NAME | SYSTEM ":" NAME | "mem:" ADDRESS ["/" LENGTH] [":" ACCESS]
//! term  = NAME ["=" (NAME | "'" TEXT "'")]
//! ```

use std::ops::Range;

use super::error::Fault;
use super::{Address, Breakpoint};
use crate::names::number;

/// Every modifier that perf has, including two that we refuse.
pub(super) const MODIFIER_LETTERS: &str = "ukhIGHpPSDWebR";

/// A piece of the string, and where it starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word<'a> {
    pub(super) text: &'a str,
    pub(super) start: usize,
}

impl Word<'_> {
    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

pub(super) struct Group<'a> {
    pub(super) name: Option<&'a str>,
    pub(super) braces: bool,
    pub(super) events: Vec<Event<'a>>,
    pub(super) modifiers: Option<Word<'a>>,
}

pub(super) struct Event<'a> {
    pub(super) whole: Word<'a>,
    pub(super) head: Head<'a>,
    /// Present, though perhaps empty, if there are slashes.
    pub(super) terms: Option<Vec<Term<'a>>>,
    pub(super) modifiers: Option<Word<'a>>,
}

pub(super) enum Head<'a> {
    /// An event or a PMU.
    Name(Word<'a>),
    /// A tracepoint, or a type and a config.
    Pair(Word<'a>, Word<'a>),
    Breakpoint(Breakpoint),
}

#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub(super) name: Word<'a>,
    pub(super) value: Option<Word<'a>>,
}

impl Term<'_> {
    pub(super) fn span(&self) -> Range<usize> {
        self.name.start..self.value.unwrap_or(self.name).span().end
    }
}

pub(super) fn parse(text: &str) -> Result<Vec<Group<'_>>, Fault> {
    let mut parser = Parser { text, at: 0 };
    let groups = parser.list(Parser::item)?;
    parser.end("',' and another event, or the end")?;
    Ok(groups)
}

/// Parses the encoding of a named event: `event=0xd1,umask=0x20`.
pub(super) fn parse_terms(text: &str) -> Result<Vec<Term<'_>>, Fault> {
    let mut parser = Parser { text, at: 0 };
    let terms = parser.list(Parser::term)?;
    parser.end("',' and another term")?;
    Ok(terms)
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a str,
    at: usize,
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.*?[]!".contains(c)
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> Word<'a> {
        let rest = self.rest();
        let text = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        let start = self.at;
        self.at += text.len();
        Word { text, start }
    }

    /// Takes `token`, and any blanks before it, if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let after = self.rest().trim_start().strip_prefix(token);
        after.inspect(|after| self.at = self.text.len() - after.len()).is_some()
    }

    fn expected(mut self, what: &str) -> Fault {
        self.take_while(char::is_whitespace);
        let next = self.rest().chars().next();
        let found = next.map_or("the end".to_owned(), |c| format!("{c:?}"));
        let span = self.at..self.at + next.map_or(0, char::len_utf8);
        Fault::syntax(span, format!("expected {what}, but found {found}"))
    }

    fn end(&self, otherwise: &str) -> Result<(), Fault> {
        if self.rest().trim().is_empty() { Ok(()) } else { Err(self.expected(otherwise)) }
    }

    fn word(&mut self, what: &str, wanted: impl Fn(char) -> bool) -> Result<Word<'a>, Fault> {
        self.take_while(char::is_whitespace);
        let word = self.take_while(wanted);
        if word.text.is_empty() { Err(self.expected(what)) } else { Ok(word) }
    }

    fn list<T>(&mut self, one: impl Fn(&mut Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        let mut all = vec![one(self)?];
        while self.eat(",") {
            all.push(one(self)?);
        }
        Ok(all)
    }

    fn item(&mut self) -> Result<Group<'a>, Fault> {
        let mut ahead = *self;
        let name = ahead.word("a name", is_name).ok().map(|name| name.text);
        if !ahead.eat("{") {
            let events = vec![self.event()?];
            return Ok(Group { name: None, braces: false, events, modifiers: None });
        }
        *self = ahead;
        let events = self.list(Self::event)?;
        if !self.eat("}") {
            return Err(self.expected("',' or the '}' that ends the group"));
        }
        Ok(Group { name, braces: true, events, modifiers: self.modifiers()? })
    }

    fn modifiers(&mut self) -> Result<Option<Word<'a>>, Fault> {
        self.eat(":").then(|| self.word("modifiers, such as 'u'", is_name)).transpose()
    }

    fn event(&mut self) -> Result<Event<'a>, Fault> {
        self.take_while(char::is_whitespace);
        let start = self.at;
        if self.rest().starts_with('{') {
            return Err(Fault::syntax(start..start + 1, "a group cannot hold another group"));
        }
        let head = self.head()?;
        let terms = self.eat("/").then(|| self.terms()).transpose()?;
        let adjoining = Some(self.take_while(is_name)).filter(|word| !word.text.is_empty());
        let modifiers = if adjoining.is_some() { adjoining } else { self.modifiers()? };
        Ok(Event {
            whole: Word { text: &self.text[start..self.at], start },
            head,
            terms,
            modifiers,
        })
    }

    fn head(&mut self) -> Result<Head<'a>, Fault> {
        if self.eat("mem:") {
            return self.breakpoint().map(Head::Breakpoint);
        }
        let first = self.word("an event", is_name)?;
        let second =
            self.word_after_colon(|word| !word.chars().all(|c| MODIFIER_LETTERS.contains(c)));
        Ok(second.map_or(Head::Name(first), |second| Head::Pair(first, second)))
    }

    /// Takes `:WORD` if it comes next and the word is `wanted`.
    fn word_after_colon(&mut self, wanted: impl Fn(&str) -> bool) -> Option<Word<'a>> {
        let mut ahead = *self;
        let word = ahead.eat(":").then(|| ahead.take_while(is_name))?;
        (!word.text.is_empty() && wanted(word.text)).then(|| {
            *self = ahead;
            word
        })
    }

    /// The terms after the opening slash, and the closing one.
    fn terms(&mut self) -> Result<Vec<Term<'a>>, Fault> {
        if self.eat("/") {
            return Ok(Vec::new());
        }
        let terms = self.list(Self::term)?;
        if self.eat("/") {
            Ok(terms)
        } else {
            Err(self.expected("',' or the '/' that ends the terms"))
        }
    }

    fn term(&mut self) -> Result<Term<'a>, Fault> {
        let name = self.word("a term, such as 'event=0x3c'", is_name)?;
        if !self.eat("=") {
            return Ok(Term { name, value: None });
        }
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else {
            let value = self.word("a value", |c| is_name(c) || ":+".contains(c))?;
            return Ok(Term { name, value: Some(value) });
        };
        let value = Some(self.take_while(|c| !quote.contains(c)));
        if self.eat(quote) {
            Ok(Term { name, value })
        } else {
            Err(self.expected("a closing quote"))
        }
    }

    fn breakpoint(&mut self) -> Result<Breakpoint, Fault> {
        let address = self.address()?;
        let mut ahead = *self;
        let mut length = None;
        if ahead.eat("/") && ahead.rest().starts_with(|c: char| c.is_ascii_digit()) {
            let word = ahead.take_while(is_name);
            let bytes = number(word.text).filter(|bytes| *bytes > 0);
            let fault = || Fault::syntax(word.span(), "expected a length in bytes, such as 8");
            length = Some(bytes.ok_or_else(fault)?);
            *self = ahead;
        }
        let access = self.word_after_colon(|word| word.starts_with(['r', 'w', 'x']));
        Ok(Breakpoint { address, length, access: access.map_or(Ok(3), access_of)? })
    }

    fn address(&mut self) -> Result<Address, Fault> {
        let is_symbol = |c: char| c.is_alphanumeric() || "_.$@".contains(c);
        let Word { start, .. } = self.word("an address or a symbol", is_symbol)?;
        while self.rest().starts_with("::") {
            self.at += 2;
            self.word("the rest of the symbol", is_symbol)?;
        }
        let word = Word { text: &self.text[start..self.at], start };
        let numeric = |word: Word| {
            number(word.text).ok_or_else(|| Fault::syntax(word.span(), "expected a 64-bit number"))
        };
        if word.text.starts_with(|c: char| c.is_ascii_digit()) {
            return numeric(word).map(Address::Absolute);
        }
        let offset = if self.eat("+") { numeric(self.word("an offset", is_symbol)?)? } else { 0 };
        Ok(Address::Symbol { name: word.text.to_owned(), offset })
    }
}

fn access_of(word: Word) -> Result<u32, Fault> {
    let add = |access: u32, letter| {
        let bit = 1 << "rwx".find(letter)?;
        (access & bit == 0).then_some(access | bit)
    };
    let fault = || Fault::syntax(word.span(), "the access is r, w, rw or x");
    word.text.chars().try_fold(0, add).ok_or_else(fault)
}
