//! A proposal as source code.

use hwtally_analysis::layout::{Language, Proposal, Record, Role, Slot};

/// The lines of the declaration, in the record's language.
pub fn declaration(record: &Record, proposal: &Proposal) -> Vec<String> {
    match record.language {
        Some(Language::Rust) => rust(record, proposal),
        Some(Language::Go) => go(record, proposal),
        _ => c(record, proposal),
    }
}

/// The slots that are written in the body, each with its declaration or else the name of its padding.
fn body<'p>(
    record: &'p Record,
    proposal: &'p Proposal,
) -> impl Iterator<Item = (&'p Slot, Result<&'p str, String>)> {
    proposal.slots.iter().filter_map(|slot| match slot.field.map(|at| &record.fields[at]) {
        Some(field) => {
            Some((slot, Ok(field.declaration.as_deref().filter(|_| field.role != Role::Base)?)))
        }
        None => Some((slot, Err(format!("_pad{}", slot.offset)))),
    })
}

/// The record's alignment, if none of its fields gives it that.
fn raised_alignment(record: &Record, proposal: &Proposal) -> Option<u64> {
    let of_slot = |slot: &Slot| slot.alignment.or(slot.field.map(|at| record.fields[at].alignment));
    let given = proposal.slots.iter().filter_map(of_slot).max().unwrap_or(1);
    (proposal.alignment > given).then_some(proposal.alignment)
}

fn c(record: &Record, proposal: &Proposal) -> Vec<String> {
    let is_cpp = record.language == Some(Language::Cpp);
    let mut head = vec![record.keyword.to_owned()];
    head.extend(record.is_packed.then(|| "__attribute__((packed))".to_owned()));
    head.extend(raised_alignment(record, proposal).map(|bytes| match is_cpp {
        true => format!("alignas({bytes})"),
        false => format!("__attribute__((aligned({bytes})))"),
    }));
    head.extend(record.has_tag.then(|| record.name.clone()));
    let bases = record.fields.iter().filter(|field| field.role == Role::Base);
    let bases =
        bases.filter_map(|base| Some(format!("{} {}", base.access?, base.declaration.as_ref()?)));
    head.extend(
        Some(bases.collect::<Vec<_>>().join(", "))
            .filter(|it| !it.is_empty())
            .map(|it| format!(": {it}")),
    );
    let mut lines = Vec::new();
    if record.full_name != record.name {
        lines.push(format!("// With the arguments of {}.", record.full_name));
    }
    lines.push(format!(
        "{}{} {{",
        if record.typedef.is_some() { "typedef " } else { "" },
        head.join(" ")
    ));
    if record.has_others {
        lines.push("    // Its types, functions and static members stay as they are.".to_owned());
    }
    let mut access = if record.keyword == "class" { "private" } else { "public" };
    for (slot, declared) in body(record, proposal) {
        if let Some(own) =
            slot.field.and_then(|at| record.fields[at].access).filter(|own| *own != access)
        {
            lines.push(format!("{own}:"));
            access = own;
        }
        let aligned = slot
            .alignment
            .map(|it| format!("{}({it}) ", if is_cpp { "alignas" } else { "_Alignas" }));
        let declared =
            declared.map_or_else(|name| format!("char {name}[{}]", slot.size), str::to_owned);
        lines.push(format!("    {}{declared};", aligned.unwrap_or_default()));
    }
    lines.push(record.typedef.as_ref().map_or("};".to_owned(), |name| format!("}} {name};")));
    lines
}

fn rust(record: &Record, proposal: &Proposal) -> Vec<String> {
    let fields = body(record, proposal).map(|(slot, declared)| match declared {
        Ok(declared) => format!("    {declared},"),
        Err(name) => format!("    {name}: [u8; {}],", slot.size),
    });
    let fields: Vec<String> = fields.collect();
    let repr = match raised_alignment(record, proposal) {
        Some(bytes) => format!("#[repr(C, align({bytes}))]"),
        None if record.is_packed => "#[repr(C, packed)]".to_owned(),
        None => "#[repr(C)]".to_owned(),
    };
    let visibility = if record.is_public { "pub " } else { "" };
    let lifetime = if fields.iter().any(|field| field.contains("&'a ")) { "<'a>" } else { "" };
    let generic = (record.full_name != record.name)
        .then(|| format!("// With the arguments of {}.", record.full_name));
    let head = [repr, format!("{visibility}struct {}{lifetime} {{", record.name)];
    generic.into_iter().chain(head).chain(fields).chain(["}".to_owned()]).collect()
}

fn go(record: &Record, proposal: &Proposal) -> Vec<String> {
    let fields = body(record, proposal).map(|(slot, declared)| match declared {
        Ok(declared) => format!("    {declared}"),
        Err(_) => format!("    _ [{}]byte", slot.size),
    });
    let head = format!("type {} struct {{", record.name);
    [head].into_iter().chain(fields).chain(["}".to_owned()]).collect()
}
