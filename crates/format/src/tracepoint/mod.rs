//! Tracepoint formats: what a sample's raw data holds, and how the kernel would print it.

mod evaluate;
mod expression;
mod field;
mod print;

use std::collections::BTreeMap;
use std::sync::Arc;

use expression::Expression;
pub use field::Field;
pub use print::KernelNames;

use crate::bytes::{ByteOrder, Cursor};

const MAGIC: &[u8] = b"\x17\x08\x44tracing";

/// The formats in a recording's tracing data, by tracepoint id.
#[derive(Clone, Debug, Default)]
pub struct Tracepoints(BTreeMap<u64, Format>);

/// One `format` file of tracefs.
#[derive(Clone, Debug)]
pub struct Format {
    /// `system:event`.
    pub name: String,
    fields: Vec<Field>,
    /// The format string and the arguments after `print fmt:`, if they can be parsed.
    printer: Option<(String, Vec<Expression>)>,
    /// The kernel's constant strings, by address.
    strings: Arc<BTreeMap<u64, String>>,
    order: ByteOrder,
    /// The size of the kernel's `long`.
    long_size: u8,
}

impl Tracepoints {
    /// Reads the tracing data section, as trace-cmd's trace.dat(5) lays it out.
    pub fn parse(section: &[u8]) -> Option<Self> {
        let mut start = Cursor::new(section.strip_prefix(MAGIC)?, ByteOrder::Little);
        let _version = start.terminated_text()?;
        let &[big_endian, long_size] = start.take(2)? else { return None };
        let order = if big_endian == 0 { ByteOrder::Little } else { ByteOrder::Big };
        let mut data = Cursor::new(start.rest(), order);
        let _page_size = data.u32()?;
        for _header_page_and_header_event in 0..2 {
            data.terminated_text()?;
            file(&mut data)?;
        }
        let mut formats = BTreeMap::new();
        let mut read_system = |system: &str, data: &mut Cursor| {
            let files = data.list(file)?;
            let parsed =
                files.iter().filter_map(|text| Format::parse(system, text, order, long_size));
            formats.extend(parsed);
            Some(())
        };
        read_system("ftrace", &mut data)?;
        data.list(|data| read_system(&data.terminated_text()?, data))?;
        let _kallsyms = data.sized_text();
        let strings = Arc::new(constant_strings(&data.sized_text().unwrap_or_default()));
        formats.values_mut().for_each(|format: &mut Format| format.strings = Arc::clone(&strings));
        Some(Self(formats))
    }

    /// The format of the tracepoint that an attr's `config` names.
    pub fn get(&self, id: u64) -> Option<&Format> {
        self.0.get(&id)
    }
}

fn file(data: &mut Cursor) -> Option<String> {
    let size = data.u64()?;
    Some(String::from_utf8_lossy(data.take(size)?).into_owned())
}

/// Reads `printk_formats`, whose lines are like `0xffffffff82a0 : "text"`.
fn constant_strings(text: &str) -> BTreeMap<u64, String> {
    let strings = text.lines().filter_map(|line| {
        let (address, quoted) = line.strip_prefix("0x")?.split_once(" : ")?;
        Some((u64::from_str_radix(address, 16).ok()?, quoted.trim_matches('"').to_owned()))
    });
    strings.collect()
}

impl Format {
    /// Its fields, without those that every tracepoint has.
    pub fn own_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.name.starts_with("common_"))
    }

    /// Reads a `format` file of `system`, giving the tracepoint's id too.
    pub fn parse(system: &str, text: &str, order: ByteOrder, long_size: u8) -> Option<(u64, Self)> {
        let (layout, print_format) = text.split_once("print fmt:").unwrap_or((text, ""));
        let value = |key| layout.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        let fields: Vec<_> =
            layout.lines().filter_map(|line| Field::parse(line, long_size)).collect();
        let format = Self {
            name: format!("{system}:{}", value("name:")?),
            printer: expression::parse(print_format.trim(), &fields, long_size),
            strings: Arc::default(),
            fields,
            order,
            long_size,
        };
        Some((value("ID:")?.parse().ok()?, format))
    }
}
