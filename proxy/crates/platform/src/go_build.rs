//! What a Go executable says that it was built from.

use std::fs::File;
use std::path::Path;

use object::read::elf::{FileHeader, SectionHeader};
use object::read::macho::{MachHeader, Section, Segment};
use object::{Endianness, FileKind, ReadCache, ReadRef, elf, macho};

const MAGIC: &[u8] = b"\xff Go buildinf:";
/// The main package comes first, after the toolchain's version.
const MOST_BYTES: u64 = 512;

/// The import path of its main package, which no renaming or stripping changes. It takes a few small
/// reads. None for any other file, and for one built before Go 1.18.
pub fn main_package(executable: &Path) -> Option<String> {
    // Opening a pipe would wait for a writer.
    executable.is_file().then_some(())?;
    let file = &ReadCache::new(File::open(executable).ok()?);
    let (offset, size) = match FileKind::parse(file).ok()? {
        FileKind::Elf32 => in_elf::<elf::FileHeader32<Endianness>>(file),
        FileKind::Elf64 => in_elf::<elf::FileHeader64<Endianness>>(file),
        FileKind::MachO64 => in_mach_o(file),
        _ => None,
    }?;
    let info = file.read_bytes_at(offset, size.min(MOST_BYTES)).ok()?;
    let info = String::from_utf8_lossy(info.strip_prefix(MAGIC)?);
    let (package, _) = info.split_once("path\t")?.1.split_once('\n')?;
    Some(package.into())
}

fn in_elf<Header: FileHeader>(file: &ReadCache<File>) -> Option<(u64, u64)> {
    let header = Header::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, file).ok()?;
    let (_, section) = sections.section_by_name(endian, b".go.buildinfo")?;
    section.file_range(endian)
}

fn in_mach_o(file: &ReadCache<File>) -> Option<(u64, u64)> {
    let header = macho::MachHeader64::<Endianness>::parse(file, 0).ok()?;
    let endian = header.endian().ok()?;
    let commands = header.load_commands(endian, file, 0).ok()?;
    let segments = commands
        .map_while(Result::ok)
        .flat_map(|it| it.segment_64().ok().flatten());
    let sections = segments.flat_map(|(segment, data)| segment.sections(endian, data));
    let section = sections
        .flatten()
        .find(|it| it.name() == b"__go_buildinfo")?;
    Some((section.offset(endian).into(), section.size(endian)))
}
