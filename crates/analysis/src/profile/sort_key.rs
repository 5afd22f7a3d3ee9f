//! What a report's rows can be told apart by.

use hwtally_format::attr::SampleType;

/// The fields that are in each key rather than in its context.
pub(super) const PER_SAMPLE: SampleType = SampleType::ADDR
    .union(SampleType::PHYS_ADDR)
    .union(SampleType::WEIGHT)
    .union(SampleType::WEIGHT_STRUCT);

/// The fields that are in its context, beside the thread.
pub(super) const IN_CONTEXT: SampleType = SampleType::CPU
    .union(SampleType::DATA_SRC)
    .union(SampleType::DATA_PAGE_SIZE)
    .union(SampleType::CODE_PAGE_SIZE)
    .union(SampleType::TIME)
    .union(SampleType::CALLCHAIN);

macro_rules! sort_keys {
    ($($key:ident: $name:literal, $heading:literal, $needs:ident;)*) => {
        /// One of `--sort`'s keys.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum SortKey {
            $(#[doc = concat!("`", $name, "`.")] $key,)*
        }

        impl SortKey {
            /// Every key.
            pub const ALL: &[Self] = &[$(Self::$key,)*];

            /// Its name in `--sort` and in JSON.
            pub fn name(self) -> &'static str {
                match self { $(Self::$key => $name,)* }
            }

            /// perf's heading for its column.
            pub fn heading(self) -> &'static str {
                match self { $(Self::$key => $heading,)* }
            }

            /// The sample field that it is read from.
            pub fn field(self) -> SampleType {
                match self { $(Self::$key => SampleType::$needs,)* }
            }
        }
    };
}

sort_keys! {
    Comm: "comm", "Command", TID;
    Pid: "pid", "Pid:Command", TID;
    Tid: "tid", "Tid:Command", TID;
    Cpu: "cpu", "CPU", CPU;
    Dso: "dso", "Shared Object", IP;
    Symbol: "symbol", "Symbol", IP;
    Srcline: "srcline", "Source:Line", IP;
    Srcfile: "srcfile", "Source File", IP;
    Instruction: "symbol_iaddr", "Code Symbol", IP;
    CodePageSize: "code_page_size", "Code Page Size", CODE_PAGE_SIZE;
    Operation: "op", "Mem Op", DATA_SRC;
    Level: "mem", "Memory access", DATA_SRC;
    Snoop: "snoop", "Snoop", DATA_SRC;
    Tlb: "tlb", "TLB access", DATA_SRC;
    Locked: "locked", "Locked", DATA_SRC;
    Blocked: "blocked", "Blocked", DATA_SRC;
    DataSymbol: "symbol_daddr", "Data Symbol", ADDR;
    DataDso: "dso_daddr", "Data Object", ADDR;
    DataAddress: "addr", "Address", ADDR;
    CacheLine: "dcacheline", "Data Cacheline", ADDR;
    PhysicalAddress: "phys_daddr", "Data Physical Address", PHYS_ADDR;
    DataPageSize: "data_page_size", "Data Page Size", DATA_PAGE_SIZE;
    Latency: "local_weight", "Local Weight", WEIGHT;
    TotalLatency: "weight", "Weight", WEIGHT;
    InstructionLatency: "local_ins_lat", "Local INSTR Latency", WEIGHT_STRUCT;
    TotalInstructionLatency: "ins_lat", "INSTR Latency", WEIGHT_STRUCT;
    StageCycles: "local_p_stage_cyc", "Local Pipeline Stage Cycle", WEIGHT_STRUCT;
    TotalStageCycles: "p_stage_cyc", "Pipeline Stage Cycle", WEIGHT_STRUCT;
    Type: "type", "Data Type", ADDR;
    TypeOffset: "typeoff", "Data Type Offset", ADDR;
    SymbolOffset: "symoff", "Symbol Offset", IP;
    Parent: "parent", "Parent symbol", CALLCHAIN;
    Time: "time", "Time", TIME;
    DsoFrom: "dso_from", "Source Shared Object", BRANCH_STACK;
    DsoTo: "dso_to", "Target Shared Object", BRANCH_STACK;
    SymbolFrom: "symbol_from", "Source Symbol", BRANCH_STACK;
    SymbolTo: "symbol_to", "Target Symbol", BRANCH_STACK;
    SrclineFrom: "srcline_from", "From Source:Line", BRANCH_STACK;
    SrclineTo: "srcline_to", "To Source:Line", BRANCH_STACK;
    AddressFrom: "addr_from", "Source Address", BRANCH_STACK;
    AddressTo: "addr_to", "Target Address", BRANCH_STACK;
    Mispredicted: "mispredict", "Branch Mispredicted", BRANCH_STACK;
    Aborted: "abort", "Transaction abort", BRANCH_STACK;
    InTransaction: "in_tx", "Branch in transaction", BRANCH_STACK;
    BranchCycles: "cycles", "Basic Block Cycles", BRANCH_STACK;
}

impl SortKey {
    /// The plain key that says the same of its code: [`Self::Symbol`] for either end of a branch.
    #[inline]
    pub fn base(self) -> Self {
        match self {
            Self::DsoFrom | Self::DsoTo => Self::Dso,
            Self::SymbolFrom | Self::SymbolTo => Self::Symbol,
            Self::SrclineFrom | Self::SrclineTo => Self::Srcline,
            Self::AddressFrom | Self::AddressTo | Self::SymbolOffset => Self::Instruction,
            key => key,
        }
    }

    /// Whether it is about where a branch came from. As in perf, plain keys are about its target.
    #[inline]
    pub(super) fn is_branch_source(self) -> bool {
        matches!(self, Self::DsoFrom | Self::SymbolFrom | Self::SrclineFrom | Self::AddressFrom)
    }

    /// Reads a key as perf does: in any case, and by any start of its name, such as `sym`.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let name = match name.as_str() {
            "" => return None,
            "tgid" => "pid",
            "retire_lat" => "p_stage_cyc",
            "local_retire_lat" => "local_p_stage_cyc",
            other => other,
        };
        let keys = || Self::ALL.iter().copied();
        keys()
            .find(|key| key.name() == name)
            .or_else(|| keys().find(|key| key.name().starts_with(name)))
    }
}

/// A set of keys that is quick to ask.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KeySet(u64);

impl KeySet {
    /// The set of their [`SortKey::base`]s.
    #[inline]
    pub(super) fn of(keys: &[SortKey]) -> Self {
        Self(keys.iter().fold(0, |set, key| set | 1 << key.base() as u32))
    }

    #[inline]
    pub(super) fn has(self, key: SortKey) -> bool {
        self.0 >> key as u32 & 1 != 0
    }

    #[inline]
    pub(super) fn has_any(self, keys: &[SortKey]) -> bool {
        self.0 & Self::of(keys).0 != 0
    }

    /// Whether some key reads one of `fields`.
    pub(super) fn reads(self, fields: SampleType) -> bool {
        SortKey::ALL.iter().any(|key| self.has(*key) && fields.contains(key.field()))
    }
}
