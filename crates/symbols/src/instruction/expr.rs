//! Symbolic values: a constant plus multiples of quantities that only the running program knows.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::insn::Extend;
use super::snapshot::Register;

/// Addresses are a base, an index or two, and an offset.
const USUAL_TERMS: usize = 3;
/// An index may be a sum itself, as a remainder is. Longer sums are not followed.
const MOST_TERMS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ValueId(pub(super) u32);

/// Where a value is defined. In a loop, it stands for the value of the latest iteration.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Definition {
    LoadBias,
    ThreadPointer,
    /// What a register holds on entry to a block whose predecessors disagree about it.
    Entry {
        block: usize,
        register: Register,
    },
    /// What an instruction left in a register.
    Result {
        insn: usize,
        register: Register,
    },
    /// The low half of another value, widened.
    Extended(Extend, Expr),
}

pub(super) type Terms = SmallVec<[(ValueId, i64); USUAL_TERMS]>;

/// Terms are sorted and never zero, so that equal values compare equal. Arithmetic wraps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Expr {
    pub(super) terms: Terms,
    pub(super) constant: i64,
}

impl Expr {
    pub(super) fn constant(constant: i64) -> Self {
        Self { terms: Terms::new(), constant }
    }

    pub(super) fn of(id: ValueId) -> Self {
        Self { terms: [(id, 1)].into_iter().collect(), constant: 0 }
    }

    pub(super) fn scale_of(&self, id: ValueId) -> Option<i64> {
        self.terms.iter().find(|(own, _)| *own == id).map(|(_, scale)| *scale)
    }

    /// `self + other × factor`, unless that has too many terms.
    pub(super) fn plus(&self, other: &Self, factor: i64) -> Option<Self> {
        let mut terms = self.terms.clone();
        for &(id, scale) in &other.terms {
            let scale = scale.wrapping_mul(factor);
            match terms.binary_search_by_key(&id, |(own, _)| *own) {
                Ok(at) => terms[at].1 = terms[at].1.wrapping_add(scale),
                Err(at) => terms.insert(at, (id, scale)),
            }
        }
        terms.retain(|(_, scale)| *scale != 0);
        let constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        (terms.len() <= MOST_TERMS).then_some(Self { terms, constant })
    }

    /// `self − other`, if that is a constant.
    pub(super) fn distance_from(&self, other: &Self) -> Option<i64> {
        (self.terms == other.terms).then(|| self.constant.wrapping_sub(other.constant))
    }
}

/// Value numbering for one function.
#[derive(Default)]
pub(super) struct ValueTable {
    definitions: Vec<Definition>,
    numbers: HashMap<Definition, ValueId>,
}

impl ValueTable {
    pub(super) fn expr(&mut self, definition: Definition) -> Expr {
        Expr::of(*self.numbers.entry(definition).or_insert_with_key(|definition| {
            self.definitions.push(definition.clone());
            ValueId(self.definitions.len() as u32 - 1)
        }))
    }

    pub(super) fn memory_size(&self) -> usize {
        (self.definitions.capacity() + self.numbers.capacity()) * size_of::<Definition>()
    }

    pub(super) fn definition(&self, id: ValueId) -> &Definition {
        &self.definitions[id.0 as usize]
    }

    /// The offset of `expr` from a value with this definition, if that offset is constant.
    pub(super) fn offset_from(&self, definition: &Definition, expr: &Expr) -> Option<i64> {
        expr.distance_from(&Expr::of(*self.numbers.get(definition)?))
    }

    pub(super) fn extend(&mut self, extend: Extend, expr: Expr) -> Expr {
        if extend == Extend::Whole {
            expr
        } else if expr.terms.is_empty() {
            Expr::constant(extend.apply(expr.constant as u64) as i64)
        } else {
            self.expr(Definition::Extended(extend, self.low_half(&expr).clone()))
        }
    }

    /// The simplest expression whose low 32 bits are those of `expr`.
    pub(super) fn low_half<'a>(&'a self, expr: &'a Expr) -> &'a Expr {
        if let ([(id, 1)], 0) = (&expr.terms[..], expr.constant)
            && let Definition::Extended(_, inner) = self.definition(*id)
        {
            return inner;
        }
        expr
    }
}
