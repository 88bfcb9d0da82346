//! From statements to kernels: symbols, registers, labels and operands.

use std::collections::{HashMap, HashSet};

use super::statements::{Statement, Variable, parse_number, split_statements, words};
use super::{Instruction, Kernel, Mode, Op, flow, opcodes, special};
use crate::error::Error;
use crate::heap::Heap;
use crate::lanes::LANES;
use crate::settings::Settings;

/// The address of each variable, within its space.
type Symbols = HashMap<String, u64>;

/// What is wrong with a statement. The caller adds where it is.
type Fault = String;

/// The kernels of a module. Its tables of constants go to the heap, and stay there.
pub fn parse(text: &str, settings: &Settings, heap: &mut Heap) -> Result<Vec<Kernel>, Error> {
    let mut tables = Symbols::from([("WARP_SZ".into(), LANES as u64)]);
    let mut preamble = Vec::new();
    let mut entries: Vec<(String, Vec<Statement>)> = Vec::new();
    for statement in split_statements(text) {
        let refuse = |fault| statement.refuse(fault, "the module");
        let is_global = statement.declares(".global") || statement.declares(".const");
        if statement.declares(".func") {
            return Err(refuse("unsupported function that was not inlined"));
        } else if let Some(name) = kernel_name(&statement) {
            entries.push((name, preamble.clone()));
        } else if is_global && !statement.declares(".param") {
            let mut table =
                Variable::parse(&statement).ok_or_else(|| refuse("unsupported table"))?;
            let address = heap.allocate(table.bytes, settings.seed)?;
            table.initial.resize(table.bytes, 0);
            heap.write(address, table.bytes)?.copy_from_slice(&table.initial);
            tables.insert(table.name, address);
        } else {
            entries.last_mut().map_or(&mut preamble, |(_, body)| body).push(statement);
        }
    }
    let parse = |(name, body): (_, Vec<_>)| Parser::new(name, &tables).parse(&body, settings);
    entries.into_iter().map(parse).collect()
}

pub fn first_kernel_name(text: &str) -> Option<String> {
    split_statements(text).iter().find_map(kernel_name)
}

fn kernel_name(statement: &Statement) -> Option<String> {
    statement.text.rsplit(' ').next().filter(|_| statement.declares(".entry")).map(String::from)
}

/// The parser of one kernel.
#[derive(Default)]
struct Parser {
    kernel: Kernel,
    symbols: Symbols,
    dynamic_arrays: Vec<Variable>,
    /// Registers, and families of them such as `%r`. Only those in use get a number.
    declared: HashSet<String>,
    registers: HashMap<String, usize>,
    constants: HashMap<u64, usize>,
    labels: HashMap<String, usize>,
}

impl Parser {
    fn new(name: String, tables: &Symbols) -> Parser {
        Parser {
            kernel: Kernel { name, register_count: special::NAMES.len(), ..Kernel::default() },
            symbols: tables.clone(),
            registers: special::NAMES.into_iter().map(String::from).zip(0..).collect(),
            ..Parser::default()
        }
    }

    fn parse(mut self, body: &[Statement], settings: &Settings) -> Result<Kernel, Error> {
        let mut length = 0;
        for statement in body {
            self.declare(statement).map_err(|fault| statement.refuse(&fault, &self.kernel.name))?;
            if let Some(label) = statement.text.strip_suffix(':') {
                self.labels.insert(label.into(), length);
            }
            length += usize::from(statement.is_instruction());
        }
        // All dynamic arrays start at one place, after the static ones.
        let alignment = self.dynamic_arrays.iter().map(|array| array.alignment).max().unwrap_or(1);
        let start = self.kernel.static_shared_bytes.next_multiple_of(alignment);
        self.kernel.static_shared_bytes = start;
        self.symbols.extend(self.dynamic_arrays.drain(..).map(|array| (array.name, start as u64)));

        let mut code = Vec::with_capacity(length);
        let mut unused_bytes = 0;
        for statement in body {
            if let Some(mask) = statement.text.strip_prefix(".pragma \"used_bytes_mask ") {
                unused_bytes = parse_number(mask.trim_end_matches('"')).map_or(0, |m| !m as u32);
            } else if statement.is_instruction() {
                let parsed = self.instruction(statement);
                let mut it = parsed.map_err(|fault| statement.refuse(&fault, &self.kernel.name))?;
                it.unused_bytes = std::mem::take(&mut unused_bytes);
                if matches!(it.op, Op::Return | Op::Trap) {
                    it.target = length;
                }
                if it.mode == Mode::CompareAndSwap {
                    excuse_first_guess(&mut code, &it);
                }
                opcodes::inject_faults(&mut it, settings);
                code.push(it);
            }
        }
        flow::analyse(&mut code);
        Ok(Kernel { code, ..self.kernel })
    }

    fn declare(&mut self, statement: &Statement) -> Result<(), Fault> {
        if statement.declares(".reg") {
            let names = words(&statement.text, " ,").filter(|word| !word.starts_with('.'));
            self.declared.extend(names.filter_map(|name| name.split('<').next()).map(String::from));
            return Ok(());
        }
        let spaces = [".param", ".shared", ".local"];
        let Some(space) = spaces.into_iter().find(|space| statement.declares(space)) else {
            return Ok(());
        };
        let variable = Variable::parse(statement).ok_or("unsupported declaration")?;
        let offset = match space {
            ".param" => {
                let offset = variable.place(&mut self.kernel.parameter_bytes);
                self.kernel.parameters.push(offset..offset + variable.bytes);
                offset
            }
            ".local" => variable.place(&mut self.kernel.local_bytes),
            _ if statement.declares(".extern") => {
                self.dynamic_arrays.push(variable);
                return Ok(());
            }
            _ => variable.place(&mut self.kernel.static_shared_bytes),
        };
        self.symbols.insert(variable.name, offset as u64);
        Ok(())
    }

    fn instruction(&mut self, statement: &Statement) -> Result<Instruction, Fault> {
        let (line, text) = (statement.line, statement.text.clone());
        let mut it = Instruction { line, text, ..Instruction::default() };
        let mut words = statement.text.split(' ').peekable();
        if let Some(guard) = words.next_if(|word| word.starts_with('@')) {
            it.negates_guard = guard.starts_with("@!");
            it.guard = Some(self.operand(guard.trim_start_matches(['@', '!']))?);
        }
        let usual_sources = opcodes::decode(words.next().unwrap_or_default(), &mut it)?;
        let operands: String = words.collect();
        if it.op == Op::Branch {
            it.target = *self.labels.get(&operands).ok_or("unknown label")?;
        } else {
            self.read_operands(&operands, &mut it)?;
        }
        opcodes::complete(&mut it, usual_sources)?;
        Ok(it)
    }

    /// The results are the first operand: `d`, `d|p` or `{a,b}`. Vectors are flattened.
    fn read_operands(&mut self, text: &str, it: &mut Instruction) -> Result<(), Fault> {
        let results_end = if text.starts_with('[') || matches!(it.op, Op::Barrier | Op::WarpBarrier)
        {
            0
        } else {
            text.find(if text.starts_with('{') { '}' } else { ',' }).unwrap_or(text.len())
        };
        let (results, sources) = text.split_at(results_end);
        for word in words(results, "{},|") {
            *it.results.get_mut(it.result_count).ok_or("too many results")? = self.operand(word)?;
            it.result_count += 1;
        }
        for word in words(sources, "{},") {
            if word.starts_with('[') {
                let mut parts = words(word, "[+]");
                it.address = Some(self.operand(parts.next().unwrap_or(word))?);
                it.offset = parts.next().map_or(Some(0), parse_number).ok_or("unknown offset")?;
            } else {
                it.negates_source |= word.starts_with('!');
                let source = self.operand(word.trim_start_matches('!'))?;
                *it.sources.get_mut(it.source_count).ok_or("too many sources")? = source;
                it.source_count += 1;
            }
        }
        Ok(())
    }

    /// The register that holds an operand.
    fn operand(&mut self, word: &str) -> Result<usize, Fault> {
        if let Some(&register) = self.registers.get(word) {
            return Ok(register);
        }
        let new = self.kernel.register_count;
        let family = word.trim_end_matches(|c: char| c.is_ascii_digit());
        if word == "_" || self.declared.contains(word) || self.declared.contains(family) {
            self.registers.insert(word.into(), new);
        } else {
            let value = self.value(word).ok_or_else(|| format!("unknown operand `{word}`"))?;
            if let Some(&register) = self.constants.get(&value) {
                return Ok(register);
            }
            self.constants.insert(value, new);
            self.kernel.constants.push((new, value));
        }
        self.kernel.register_count += 1;
        Ok(new)
    }

    /// A literal, or a symbol with an optional offset.
    fn value(&self, word: &str) -> Option<u64> {
        parse_number(word).or_else(|| {
            let (symbol, offset) = word.split_once('+').unwrap_or((word, "0"));
            Some(self.symbols.get(symbol)?.wrapping_add(parse_number(offset)?))
        })
    }
}

/// LLVM turns some atomics into a loop of swaps. Its first guess is a plain load, but no race.
fn excuse_first_guess(earlier: &mut [Instruction], swap: &Instruction) {
    for it in earlier.iter_mut().filter(|it| it.op == Op::Load) {
        it.is_atomic |=
            (it.address, it.offset, it.results[0]) == (swap.address, swap.offset, swap.sources[0]);
    }
}
