//! The address of a load that overwrites its own pointer, as `p = p->next` does.
//!
//! The address that it read is gone by the time of the sample. But in a loop the value that it read
//! leads to the address that it reads next, and over many samples those are the same addresses.

use std::array;
use std::collections::VecDeque;

use hashbrown::HashMap;

use super::Function;
use super::address::Address;
use super::dataflow::State;
use super::expr::{Definition, Expr};
use super::insn::{Flow, Value};
use super::snapshot::Register;

/// The search for the way round the loop visits at most this many instructions.
const MOST_VISITED: usize = 256;

impl Function {
    /// What `load` will read the next time round, in terms of a sample at `at`. Nothing unless that
    /// depends on what it read this time.
    pub(super) fn next_in_chain(&mut self, load: usize, at: usize) -> Option<Address> {
        let mut assigns = self.insns[load].assigns.iter();
        let &(loaded, _) = assigns.find(|(_, value)| matches!(value, Value::Loaded(_)))?;
        let way = self.way_between(at, load)?;
        let round = self.way_between(load + 1, load)?;
        let (start, next) = self.run_ahead(&round, load)?;
        self.depends_on(&next, &start.registers[usize::from(loaded)]).then_some(())?;
        let (start, next) = self.run_ahead(&way, load)?;
        Some(self.readable(&start, at).express(&next, &self.dataflow.table)?.of_next_link())
    }

    /// The instructions on the shortest way from `from` up to, but without, `to`.
    fn way_between(&self, from: usize, to: usize) -> Option<Vec<usize>> {
        let mut reached_from: HashMap<usize, Option<usize>> = HashMap::from([(from, None)]);
        let mut queue = VecDeque::from([from]);
        while let Some(insn) = queue.pop_front().filter(|_| reached_from.len() < MOST_VISITED) {
            if insn == to {
                let back = std::iter::successors(reached_from[&to], |insn| reached_from[insn]);
                return Some(back.collect::<Vec<_>>().into_iter().rev().collect());
            }
            let successors = match self.insns.get(insn).map_or(Flow::Stop, |insn| insn.flow) {
                Flow::Next | Flow::Call => [Some(insn + 1), None],
                Flow::Branch(target) => [self.insn_at(target), Some(insn + 1)],
                Flow::Jump(target) => [self.insn_at(target), None],
                Flow::Computed | Flow::Stop => [None, None],
            };
            for next in successors.into_iter().flatten() {
                if reached_from.try_insert(next, Some(insn)).is_ok() {
                    queue.push_back(next);
                }
            }
        }
        None
    }

    /// Runs `way` from registers that hold anything. Gives them, and the address of `load` after it.
    fn run_ahead(&mut self, way: &[usize], load: usize) -> Option<(State, Expr)> {
        // No block has this number, so these values stay apart from the last iteration's.
        let block = self.blocks.len();
        let registers = array::from_fn(|number| {
            self.dataflow.table.expr(Definition::Entry { block, register: number as Register })
        });
        let start = State { registers, slots: Vec::new() };
        let mut state = start.clone();
        for &insn in way {
            self.dataflow.run(&mut state, insn, &self.insns[insn]);
        }
        let address = self.dataflow.run(&mut state, load, &self.insns[load]).into_iter().next();
        Some((start, address??))
    }

    fn depends_on(&self, address: &Expr, value: &Expr) -> bool {
        let mentions = |expr: &Expr| value.terms.iter().any(|(id, _)| expr.scale_of(*id).is_some());
        mentions(address)
            || address.terms.iter().any(|(id, _)| {
                let definition = self.dataflow.table.definition(*id);
                matches!(definition, Definition::Extended(_, inner) if mentions(inner))
            })
    }
}
