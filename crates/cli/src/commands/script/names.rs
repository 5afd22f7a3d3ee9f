//! The text that follows an address: its symbol, object and line, formatted once per location.

use std::fmt::Write;

use hashbrown::HashMap;
use hwtally_analysis::Symbols;
use hwtally_analysis::frames::{Detail, FrameId, Function, Inlines};
use hwtally_analysis::resolve::{Resolver, StackEntry};
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_view::text::printable;

use super::bytes::address;
use super::fields::{Field, Fields};

/// For the events that are printed with one set of fields.
pub(super) struct Names<'a> {
    symbols: &'a Symbols<'a>,
    fields: Fields,
    full_paths: bool,
    pub(super) resolver: Resolver<'a>,
    entries: Vec<StackEntry>,
    /// By frame id; empty until it is first printed.
    texts: Vec<Option<Box<str>>>,
    functions: HashMap<Function, String>,
    /// Where an address has no names to show but its object's.
    scratch: String,
    ids: Vec<FrameId>,
}

impl<'a> Names<'a> {
    pub(super) fn new(
        symbols: &'a Symbols<'a>,
        fields: Fields,
        inlines: Inlines,
        full_paths: bool,
    ) -> Self {
        let detail = Detail {
            lines: fields.has(Field::Srcline),
            offsets: fields.has(Field::SymbolOffset),
            inlines,
        };
        let (texts, functions, scratch, ids) = Default::default();
        Self {
            symbols,
            fields,
            full_paths,
            resolver: Resolver::new(symbols, detail, None),
            entries: Vec::new(),
            texts,
            functions,
            scratch,
            ids,
        }
    }

    /// Binaries are opened only if something is printed from them.
    fn needs_symbols(&self) -> bool {
        self.fields.has(Field::Symbol) || self.fields.has(Field::Srcline)
    }

    #[inline]
    pub(super) fn sampled(&mut self, line: &mut Vec<u8>, sample: &Sample) {
        let (frame, recording) =
            (self.needs_symbols().then(|| self.resolver.sampled(sample)), self.symbols.recording());
        self.append(line, frame, || recording.locate(sample));
    }

    /// A line for each of the first `max_stack` frames.
    pub(super) fn stack(&mut self, line: &mut Vec<u8>, sample: &Sample, max_stack: usize) {
        let (mut entries, mut depth) = (std::mem::take(&mut self.entries), 0);
        self.resolver.addresses(sample).clone_into(&mut entries);
        for entry in &entries {
            self.ids.clear();
            if self.needs_symbols() {
                self.resolver.frames_at(entry, &mut self.ids);
            }
            for index in 0..self.ids.len().max(1).min(max_stack - depth) {
                line.push(b'\t');
                address(line, entry.address);
                self.append(line, self.ids.get(index).copied(), || entry.location);
                line.push(b'\n');
                depth += 1;
            }
        }
        self.entries = entries;
    }

    #[inline]
    fn append(
        &mut self,
        line: &mut Vec<u8>,
        frame: Option<FrameId>,
        locate: impl Fn() -> Location,
    ) {
        // A frame can stand for many offsets in its object.
        let Some(id) = frame.filter(|_| !self.fields.has(Field::DsoOffset)) else {
            let mut text = std::mem::take(&mut self.scratch);
            text.clear();
            self.describe(&mut text, frame, locate());
            line.extend_from_slice(text.as_bytes());
            self.scratch = text;
            return;
        };
        let index = id.0 as usize;
        if index >= self.texts.len() {
            self.texts.resize(index + 1, None);
        }
        if self.texts[index].is_none() {
            let mut text = String::new();
            self.describe(&mut text, frame, locate());
            self.texts[index] = Some(text.into());
        }
        line.extend_from_slice(self.texts[index].as_deref().unwrap_or_default().as_bytes());
    }

    fn describe(&mut self, text: &mut String, frame: Option<FrameId>, location: Location) {
        let frame = frame.map(|id| self.resolver.frame(id));
        if let Some(frame) = frame.filter(|_| self.fields.has(Field::Symbol)) {
            match frame.function {
                Function::Unnamed(_) => text.push_str(" [unknown]"),
                _ => {
                    let name = self.functions.entry(frame.function.clone()).or_insert_with(|| {
                        printable(&frame.name(self.symbols).unwrap_or_default()).into_owned()
                    });
                    text.extend([" ", name]);
                    if self.fields.has(Field::SymbolOffset) {
                        let _ = write!(text, "+{:#x}", frame.offset);
                    }
                }
            }
        }
        if frame.is_some_and(|frame| frame.is_inlined()) {
            text.push_str(" (inlined)");
        } else if self.fields.has(Field::Dso) || self.fields.has(Field::DsoOffset) {
            let path = self.symbols.recording().timeline().object(location.object).long_name();
            text.extend([" (", &printable(&path)]);
            if self.fields.has(Field::DsoOffset) && location.object != ObjectId::UNKNOWN {
                let _ = write!(text, "+{:#x}", location.offset);
            }
            text.push(')');
        }
        if let Some(line) = frame.and_then(|frame| frame.line.as_ref()) {
            let file = if self.full_paths { &line.path } else { line.file() };
            let _ = write!(text, "\n  {}:{}", printable(file), line.number);
        }
    }
}
