//! PTX text as statements, numbers and declarations of variables.

use super::instruction::Type;
use crate::error::Error;

/// A directive, an instruction, or a label with its colon. Single spaces part its words.
#[derive(Clone)]
pub struct Statement {
    pub text: String,
    pub line: u32,
}

impl Statement {
    pub fn is_directive(&self) -> bool {
        self.text.starts_with('.')
    }

    pub fn is_instruction(&self) -> bool {
        !self.is_directive() && !self.text.ends_with(':')
    }

    /// Whether this is a directive that has the word.
    pub fn declares(&self, word: &str) -> bool {
        self.is_directive() && self.text.split(' ').any(|own| own == word)
    }

    pub fn refuse(&self, fault: &str, owner: &str) -> Error {
        Error::Ptx(format!("{fault} in {owner}, line {}: {}", self.line, self.text))
    }
}

/// Brackets around parameters and bodies are dropped, since the order of statements says enough.
pub fn split_statements(text: &str) -> Vec<Statement> {
    let lines: Vec<_> = text.lines().map(|line| line.split("//").next().unwrap_or(line)).collect();
    let text = lines.join("\n");
    let newlines = |text: &str| text.matches('\n').count() as u32;
    let mut statements = Vec::new();
    let (mut rest, mut line) = (text.as_str(), 1);
    while let Some(start) = rest.find(|c: char| !c.is_whitespace() && !"{}(),;".contains(c)) {
        line += newlines(&rest[..start]);
        rest = &rest[start..];
        let first = rest.split(|c: char| c.is_whitespace() || c == ';').next().unwrap_or(rest);
        let end = match first {
            _ if first.ends_with(':') => Some(first.len()),
            ".param" => rest.find([',', ')', ';', '\n']),
            ".branchtargets" => rest.find(';'),
            _ if first.starts_with('.') => rest.find(['(', ';', '\n']),
            _ => rest.find(';'),
        };
        let (own, after) = rest.split_at(end.unwrap_or(rest.len()));
        let text = own.split_whitespace().collect::<Vec<_>>().join(" ");
        statements.push(Statement { text, line });
        line += newlines(own);
        rest = after;
    }
    statements
}

/// The words between separators.
pub fn words<'a>(text: &'a str, separators: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(|c| separators.contains(c)).filter(|word| !word.is_empty())
}

/// The bits of an integer, or of a float such as `0f3F800000`.
pub fn parse_number(word: &str) -> Option<u64> {
    if let Some(size) = word.strip_prefix('-') {
        return parse_number(size).map(u64::wrapping_neg);
    }
    let word = word.strip_suffix('U').unwrap_or(word);
    match word.split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", hex)) => u64::from_str_radix(hex, 16).ok(),
        _ => u64::from_str_radix(word, if word.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

/// A declaration such as `.shared .align 4 .b8 tile[256]`, perhaps with `= {1, 2}`.
pub struct Variable {
    pub name: String,
    pub bytes: usize,
    pub alignment: usize,
    /// The bytes that it starts with. The rest are zero.
    pub initial: Vec<u8>,
}

impl Variable {
    pub fn parse(statement: &Statement) -> Option<Variable> {
        let (head, values) = statement.text.split_once('=').unwrap_or((&statement.text, ""));
        let element = words(head, " .").find_map(Type::parse)?.bytes();
        let alignment = match words(head, " ").skip_while(|&word| word != ".align").nth(1) {
            Some(word) => word.parse().ok()?,
            None => 1,
        };
        let mut parts = words(words(head, " ").last()?, "[]");
        let name = parts.next()?.to_owned();
        let bytes = parts.try_fold(element as u32, |n, part| n.checked_mul(part.parse().ok()?))?;
        let mut initial = Vec::new();
        for word in words(values, " {},") {
            initial.extend(&parse_number(word)?.to_le_bytes()[..element]);
        }
        let (bytes, alignment) = (bytes as usize, element.max(alignment));
        let is_sound = element > 0 && initial.len() <= bytes;
        is_sound.then_some(Variable { name, bytes, alignment, initial })
    }

    /// Gives the variable the next place in a block of which `used` bytes are taken.
    pub fn place(&self, used: &mut usize) -> usize {
        let offset = used.next_multiple_of(self.alignment);
        *used = offset + self.bytes;
        offset
    }
}
