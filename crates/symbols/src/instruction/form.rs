//! Symbolic values: a constant plus multiples of quantities that only the running program knows.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::step::{Extend, Register};

/// Addresses are a base, an index or two, and an offset. Longer sums are not followed.
const MOST_TERMS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Symbol(pub(super) u32);

/// Where a symbol's value comes from. It stands for the latest value made there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Meaning {
    LoadBias,
    ThreadPointer,
    /// What a register holds on entry to a block whose predecessors disagree about it.
    Entry {
        block: usize,
        register: Register,
    },
    /// What a step left in a register.
    Result {
        step: usize,
        register: Register,
    },
    /// The low half of another value, widened.
    Extended(Extend, Form),
}

pub(super) type Terms = SmallVec<[(Symbol, i64); MOST_TERMS]>;

/// Terms are sorted and never zero, so that equal values compare equal. Arithmetic wraps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub(super) terms: Terms,
    pub(super) constant: i64,
}

impl Form {
    pub(super) fn constant(constant: i64) -> Self {
        Self { terms: Terms::new(), constant }
    }

    pub(super) fn of(symbol: Symbol) -> Self {
        Self { terms: [(symbol, 1)].into_iter().collect(), constant: 0 }
    }

    pub(super) fn scale_of(&self, symbol: Symbol) -> Option<i64> {
        self.terms.iter().find(|(own, _)| *own == symbol).map(|(_, scale)| *scale)
    }

    /// `self + other × factor`, unless that has too many terms.
    pub(super) fn plus(&self, other: &Self, factor: i64) -> Option<Self> {
        let mut terms = self.terms.clone();
        for &(symbol, scale) in &other.terms {
            let scale = scale.wrapping_mul(factor);
            match terms.binary_search_by_key(&symbol, |(own, _)| *own) {
                Ok(at) => terms[at].1 = terms[at].1.wrapping_add(scale),
                Err(at) => terms.insert(at, (symbol, scale)),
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

/// The symbols of one function.
#[derive(Default)]
pub(super) struct Symbols {
    meanings: Vec<Meaning>,
    numbers: HashMap<Meaning, Symbol>,
}

impl Symbols {
    pub(super) fn form(&mut self, meaning: Meaning) -> Form {
        Form::of(*self.numbers.entry(meaning).or_insert_with_key(|meaning| {
            self.meanings.push(meaning.clone());
            Symbol(self.meanings.len() as u32 - 1)
        }))
    }

    pub(super) fn meaning(&self, symbol: Symbol) -> &Meaning {
        &self.meanings[symbol.0 as usize]
    }

    /// The offset of `form` from a value with this meaning, if it is no more than that.
    pub(super) fn offset_from(&self, meaning: &Meaning, form: &Form) -> Option<i64> {
        form.distance_from(&Form::of(*self.numbers.get(meaning)?))
    }

    pub(super) fn extend(&mut self, extend: Extend, form: Form) -> Form {
        if extend == Extend::Whole {
            form
        } else if form.terms.is_empty() {
            Form::constant(extend.apply(form.constant as u64) as i64)
        } else {
            self.form(Meaning::Extended(extend, self.low_half(&form).clone()))
        }
    }

    /// The simplest form whose low 32 bits are those of `form`.
    pub(super) fn low_half<'a>(&'a self, form: &'a Form) -> &'a Form {
        if let ([(symbol, 1)], 0) = (&form.terms[..], form.constant)
            && let Meaning::Extended(_, inner) = self.meaning(*symbol)
        {
            return inner;
        }
        form
    }
}
