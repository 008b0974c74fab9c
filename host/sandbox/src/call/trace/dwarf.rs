//! Finds functions, files and lines in a component's DWARF.
//!
//! A provider wrote that data, so the time, the depth and the memory of the search are all bounded.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::{Duration, Instant};

use gimli::{
    AttributeValue, DebuggingInformationEntry, EndianSlice, LittleEndian, RangeIter, Reader as _, Section,
    UnitHeader, UnitOffset,
};
use wasmparser::{Parser, Payload};

/// After so long the search ends with what it has found.
const PATIENCE: Duration = Duration::from_secs(10);
/// The most functions that are inlined into one another at one instruction.
const MAX_INLINED: usize = 64;
/// The most references that are followed to a function's name.
const MAX_HOPS: usize = 4;
/// A longer name or path is left out.
const MAX_TEXT: usize = 1024;
/// These tables grow up to a hundredfold as they are read, so a unit with a larger one is left out.
const MAX_ABBREVIATIONS: usize = 4 << 20;
const MAX_LINES: usize = 4 << 20;
const MAX_FILES: usize = 256 << 10;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Unit<'a> = gimli::Unit<Reader<'a>>;
type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub function: Option<String>,
    /// `FILE:LINE`.
    pub place: Option<String>,
}

/// The frames at each of these offsets in a component, innermost first. What has no DWARF is left out.
pub fn resolve(component: &[u8], offsets: &[usize]) -> HashMap<usize, Vec<Frame>> {
    let deadline = Instant::now() + PATIENCE;
    let (mut found, mut code, mut sections) = (HashMap::new(), Range::default(), HashMap::new());
    for payload in Parser::new(0).parse_all(component).map_while(Result::ok) {
        match payload {
            Payload::CodeSectionStart { range, .. } => code = range,
            // Shared libraries are compiled apart, so the offsets of frames are not those in the component.
            Payload::CustomSection(section) if section.name() == "dylink.0" => return HashMap::new(),
            Payload::CustomSection(section) if section.name().starts_with(".debug_") => {
                sections.insert(section.name(), section.data());
            }
            Payload::End(_) => {
                let (code, sections) = (std::mem::take(&mut code), std::mem::take(&mut sections));
                // An address in a module's DWARF counts from the start of its code.
                let within = offsets.iter().filter(|offset| code.contains(offset));
                let sites = within.map(|offset| ((offset - code.start) as u64, Site::default())).collect();
                let mut search = Search { dwarf: load(&sections), sites, deadline };
                search.run();
                let sites = search.sites.into_iter();
                found.extend(sites.map(|(address, site)| (code.start + address as usize, site.frames())));
            }
            _ => {}
        }
    }
    found
}

fn load<'a>(sections: &HashMap<&str, &'a [u8]>) -> gimli::Dwarf<Reader<'a>> {
    let section = |id: gimli::SectionId| {
        let bytes = sections.get(id.name()).copied().unwrap_or_default();
        Ok::<_, std::convert::Infallible>(EndianSlice::new(bytes, LittleEndian))
    };
    let Ok(dwarf) = gimli::Dwarf::load(section);
    dwarf
}

/// What is known of one instruction.
#[derive(Default)]
struct Site {
    /// Outermost first, each with the place at which it was inlined.
    functions: Vec<Frame>,
    place: Option<String>,
}

impl Site {
    fn frames(self) -> Vec<Frame> {
        let mut place = self.place;
        if self.functions.is_empty() {
            return vec![Frame { function: None, place }];
        }
        let shift = |frame: Frame| Frame { place: std::mem::replace(&mut place, frame.place), ..frame };
        self.functions.into_iter().rev().map(shift).collect()
    }
}

struct Search<'a> {
    dwarf: gimli::Dwarf<Reader<'a>>,
    sites: BTreeMap<u64, Site>,
    deadline: Instant,
}

impl<'a> Search<'a> {
    fn has_time(&self) -> Option<()> {
        (Instant::now() < self.deadline).then_some(())
    }

    fn unit(&self, header: UnitHeader<Reader<'a>>) -> Option<Unit<'a>> {
        if self.dwarf.debug_abbrev.reader().len() > MAX_ABBREVIATIONS {
            return None;
        }
        let abbreviations = self.dwarf.abbreviations(&header).ok()?;
        let is_small =
            header.entries(&abbreviations).next_dfs().ok()??.attrs().iter().all(|it| match it.value() {
                AttributeValue::DebugLineRef(offset) => self.has_small_tables(offset.0).unwrap_or(false),
                _ => true,
            });
        is_small.then(|| Unit::new_with_abbreviations(&self.dwarf, header, abbreviations).ok())?
    }

    /// Reads the two lengths at the start of a line program: its own, and that of its header, which lists files.
    fn has_small_tables(&self, offset: usize) -> gimli::Result<bool> {
        let mut program = *self.dwarf.debug_line.reader();
        program.skip(offset)?;
        let (length, format) = program.read_initial_length()?;
        if program.read_u16()? >= 5 {
            program.skip(2)?;
        }
        Ok(length <= MAX_LINES && program.read_length(format)? <= MAX_FILES)
    }

    fn run(&mut self) {
        let mut headers = self.dwarf.units();
        while let Some(header) = self.has_time().and_then(|()| headers.next().ok()?) {
            let Some(unit) = self.unit(header) else { continue };
            if self.dwarf.unit_ranges(&unit).is_ok_and(|ranges| !self.covered(ranges).is_empty()) {
                // A unit that is damaged halfway leaves what was found before.
                let _ = (self.find_functions(&unit), self.find_lines(&unit));
            }
        }
    }

    /// The wanted addresses within the ranges. A linker leaves those of discarded code at zero.
    fn covered(&self, mut ranges: RangeIter<Reader<'a>>) -> Vec<u64> {
        let mut unmet: Vec<u64> = self.sites.keys().copied().collect();
        let mut covered = Vec::new();
        while let Ok(Some(range)) = ranges.next() {
            covered
                .extend(unmet.extract_if(.., |at| range.begin > 0 && (range.begin..range.end).contains(at)));
        }
        covered
    }

    fn find_functions(&mut self, unit: &Unit<'a>) -> Option<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs().ok()? {
            self.has_time()?;
            if !matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) {
                continue;
            }
            let Ok(ranges) = self.dwarf.die_ranges(unit, entry) else { continue };
            for address in self.covered(ranges) {
                let frame =
                    Frame { function: self.name(unit, entry, MAX_HOPS), place: self.call_site(unit, entry) };
                let functions = &mut self.sites.get_mut(&address)?.functions;
                if functions.len() < MAX_INLINED {
                    functions.push(frame);
                }
            }
        }
        Some(())
    }

    fn find_lines(&mut self, unit: &Unit<'a>) -> Option<()> {
        let mut rows = unit.line_program.clone()?.rows();
        let (mut previous, mut is_discarded) = (None::<gimli::LineRow>, false);
        while let Some((_, &row)) = rows.next_row().ok()? {
            self.has_time()?;
            match previous {
                None => is_discarded = row.address() == 0,
                Some(before) if !is_discarded && before.address() < row.address() => {
                    let wanted = self.sites.range(before.address()..row.address());
                    for address in wanted.map(|(address, _)| *address).collect::<Vec<_>>() {
                        let place = self.place(unit, before.file_index(), before.line().map_or(0, u64::from));
                        self.sites.get_mut(&address)?.place = place;
                    }
                }
                Some(_) => {}
            }
            previous = (!row.end_sequence()).then_some(row);
        }
        Some(())
    }

    fn text(&self, unit: &Unit<'a>, value: AttributeValue<Reader<'a>>) -> Option<String> {
        let text = self.dwarf.attr_string(unit, value).ok().filter(|text| text.len() <= MAX_TEXT)?;
        Some(String::from_utf8_lossy(&text).into_owned())
    }

    fn name(&self, unit: &Unit<'a>, entry: &Entry<'a>, hops: usize) -> Option<String> {
        let either = |first, second| entry.attr_value(first).or_else(|| entry.attr_value(second));
        if let Some(name) = either(gimli::DW_AT_linkage_name, gimli::DW_AT_name) {
            return self.text(unit, name);
        }
        let follow = |unit: &Unit<'a>, offset: UnitOffset| {
            self.name(unit, &unit.entry(offset).ok()?, hops.checked_sub(1)?)
        };
        match either(gimli::DW_AT_abstract_origin, gimli::DW_AT_specification)? {
            AttributeValue::UnitRef(offset) => follow(unit, offset),
            AttributeValue::DebugInfoRef(offset) => {
                let mut headers = self.dwarf.units();
                loop {
                    self.has_time()?;
                    let header = headers.next().ok()??;
                    if let Some(offset) = offset.to_unit_offset(&header) {
                        return follow(&self.unit(header)?, offset);
                    }
                }
            }
            _ => None,
        }
    }

    fn call_site(&self, unit: &Unit<'a>, entry: &Entry<'a>) -> Option<String> {
        let AttributeValue::FileIndex(file) = entry.attr_value(gimli::DW_AT_call_file)? else { return None };
        let line = entry.attr_value(gimli::DW_AT_call_line).and_then(|line| line.udata_value());
        self.place(unit, file, line.unwrap_or(0))
    }

    /// Line 0 stands for code that comes from no one line.
    fn place(&self, unit: &Unit<'a>, file: u64, line: u64) -> Option<String> {
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(file)?;
        let name = self.text(unit, file.path_name())?;
        let folder = file.directory(header).and_then(|folder| self.text(unit, folder)).unwrap_or_default();
        let path = std::path::Path::new(&folder).join(name);
        let path = path.strip_prefix(".").unwrap_or(&path).display();
        Some(if line == 0 { path.to_string() } else { format!("{path}:{line}") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sized(content: &[u8]) -> Vec<u8> {
        [&(content.len() as u32).to_le_bytes(), content].concat()
    }

    /// How many files are read of a unit that lists so many, and has so many bytes of lines.
    fn files_read(files: usize, lines: usize) -> Option<usize> {
        let abbreviations = [1, 0x11, 0, 0x10, 0x17, 0, 0, 0];
        let info = sized(&[4, 0, 0, 0, 0, 0, 4, 1, 0, 0, 0, 0]);
        let header = [&[1, 1, 1, 0, 1, 1, 0], &b"a\0\0\0\0".repeat(files)[..], &[0]].concat();
        let program = sized(&[vec![4, 0], sized(&header), vec![1; lines]].concat());
        let sections =
            [(".debug_abbrev", &abbreviations[..]), (".debug_info", &info), (".debug_line", &program)];
        let search =
            Search { dwarf: load(&sections.into()), sites: BTreeMap::new(), deadline: Instant::now() };
        let unit = search.unit(search.dwarf.units().next().unwrap().unwrap())?;
        Some(unit.line_program.unwrap().header().file_names().len())
    }

    #[test]
    fn a_unit_whose_tables_would_fill_the_memory_is_left_out() {
        assert_eq!(files_read(1000, 1000), Some(1000));
        assert_eq!([files_read(MAX_FILES, 0), files_read(1, MAX_LINES)], [None, None]);
    }
}
