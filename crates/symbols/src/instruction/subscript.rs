//! The parts of addresses that names show as subscripts.

use super::expr::{Definition, Expr};
use super::insn::Value;
use super::{Address, Function, Site};
use crate::ElfAddress;

/// As in `a[i]->b[j]->c`.
const MOST_LOADS: usize = 2;

impl Function {
    /// How a sample at `pc`, whose site is `site`, gives each subscript that [`Self::name`] may ask
    /// it for. Only debug information says which term of an address is the pointer, so every choice
    /// is listed.
    pub fn subscripts(&mut self, pc: ElfAddress, site: &Site) -> Vec<Address> {
        let mut parts = Vec::new();
        for access in site.accesses.iter().filter(|access| !access.in_frame) {
            if let Some(insn) = self.insn_at(access.instruction.0) {
                self.varying_parts(insn, MOST_LOADS, &mut parts);
            }
        }
        let Some(at) = self.insn_at(pc.0).filter(|_| !parts.is_empty()) else { return Vec::new() };
        let state = self.state_before(at);
        let readable = self.readable(&state, at);
        parts.iter().filter_map(|part| readable.express(part, &self.dataflow.table)).collect()
    }

    /// Adds what is left of an instruction's address without each possible pointer, and the same
    /// for the loads that gave its terms.
    fn varying_parts(&self, insn: usize, loads_left: usize, parts: &mut Vec<Expr>) {
        let Some(Expr { terms, .. }) = self.address_of(insn, 0) else { return };
        let is_bias = |id| *self.dataflow.table.definition(id) == Definition::LoadBias;
        // A global is named by its address.
        let is_global = loads_left == MOST_LOADS && terms.iter().any(|(id, _)| is_bias(*id));
        for chosen in (1..(1u32 << terms.len()) - 1).filter(|_| !is_global) {
            let side = |bit| (0..).zip(&terms).filter(move |(at, _)| chosen >> at & 1u32 == bit);
            let part = Expr { terms: side(1).map(|(_, term)| *term).collect(), constant: 0 };
            if side(0).any(|(_, (_, scale))| *scale == 1) && !parts.contains(&part) {
                parts.push(part);
            }
        }
        for &(id, _) in terms.iter().filter(|(_, scale)| *scale == 1 && loads_left > 0) {
            if let Definition::Result { insn, register } = *self.dataflow.table.definition(id)
                && (self.insns[insn].assigns.iter())
                    .any(|(to, value)| *to == register && matches!(value, Value::Loaded(_)))
            {
                self.varying_parts(insn, loads_left - 1, parts);
            }
        }
    }
}
