//! An event's attributes, as `evlist -v` and `--header` list them.

use std::fmt::Display;

use hwtally_format::attr::Attr;

/// The fields of `attr` that are not zero, under perf's names for them.
pub(crate) fn attr_fields(attr: &Attr) -> Vec<(String, String)> {
    fn names<T>(flags: impl Iterator<Item = (&'static str, T)>) -> String {
        flags.map(|(name, _)| name).collect::<Vec<_>>().join("|")
    }
    let hex = |value: u64| format!("{value:#x}");
    let field = |name: &str, value: &dyn Display| (name.to_owned(), value.to_string());
    let head = [
        field("type", &attr.kind),
        field("size", &attr.size),
        field("config", &hex(attr.config)),
        field("{ sample_period, sample_freq }", &attr.sample_period),
        field("sample_type", &names(attr.sample_type.iter_names())),
        field("read_format", &names(attr.read_format.iter_names())),
    ];
    let flags = attr.flags.iter_names().map(|(name, _)| field(&name.to_lowercase(), &1));
    let tail = [
        field("precise_ip", &attr.precise_ip()),
        field("{ wakeup_events, wakeup_watermark }", &attr.wakeup_events),
        field("bp_type", &attr.bp_type),
        field("{ bp_addr, config1 }", &hex(attr.config1)),
        field("{ bp_len, config2 }", &hex(attr.config2)),
        field("branch_sample_type", &names(attr.branch_sample_type.iter_names())),
        field("sample_regs_user", &hex(attr.sample_regs_user)),
        field("sample_stack_user", &attr.sample_stack_user),
        field("clockid", &attr.clockid),
        field("sample_regs_intr", &hex(attr.sample_regs_intr)),
        field("aux_watermark", &attr.aux_watermark),
        field("sample_max_stack", &attr.sample_max_stack),
        field("aux_sample_size", &attr.aux_sample_size),
        field("sig_data", &attr.sig_data),
        field("config3", &hex(attr.config3)),
    ];
    let fields = head.into_iter().chain(flags).chain(tail);
    fields.filter(|(_, value)| !matches!(value.as_str(), "" | "0" | "0x0")).collect()
}
