//! `hwtally import`: firmware's sample buffers as a recording.

mod render;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use hwtally_import::{Dump, Images, Level};
use hwtally_linux::record::Destination;

use crate::arguments::parse_hex;
use crate::exit::Usage;
use crate::output::format::Document;
use crate::output::{self, Output, is_same_file};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The ELF file of the firmware that wrote the buffers
    #[arg(long, value_name = "FIRMWARE")]
    elf: PathBuf,

    /// Console logs in which the buffers were printed, or binary dumps of their memory
    #[arg(required = true, value_name = "DUMP")]
    dumps: Vec<PathBuf>,

    /// Name another level's samples from FILE, which ran OFFSET (hexadecimal) above its linked addresses
    #[arg(long, value_name = "LEVEL=FILE[@OFFSET]", value_parser = parse_level_image)]
    level: Vec<LevelImage>,

    /// Write to this file, keeping the previous one as FILE.old; '-' is standard output
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,

    /// Summarise the buffers for people, or as one JSON document
    #[arg(long, value_enum, default_value_t = Document::Text)]
    format: Document,
}

const EXAMPLES: &str = "Examples:
  hwtally import --elf bl31.elf console.log
  hwtally import --elf bl31.elf --level el2=u-boot@0x7f6d4000 core0.bin core1.bin -o boot.data";

#[derive(Clone)]
struct LevelImage {
    level: Level,
    path: PathBuf,
    offset: Option<u64>,
}

fn parse_level_image(text: &str) -> Result<LevelImage, String> {
    let (name, file) = text.split_once('=').ok_or("write it as LEVEL=FILE, such as el1=os.elf")?;
    let level = Level::from_name(name).ok_or_else(|| {
        let names: Vec<_> = Level::NAMED.iter().map(|(_, name)| *name).collect();
        format!("the levels are {}", names.join(", "))
    })?;
    let (path, offset) = match file.rsplit_once('@') {
        Some((path, offset)) if !Path::new(file).exists() => (path, Some(parse_hex(offset)?)),
        _ => (file, None),
    };
    Ok(LevelImage { level, path: path.into(), offset })
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = args.output.display();
    let replaced = [args.output.clone(), args.output.with_added_extension("old")];
    for input in args.dumps.iter().chain([&args.elf]).chain(args.level.iter().map(|it| &it.path)) {
        let refusal = || format!("-o {name} would replace the input {}", input.display());
        ensure!(!replaced.iter().any(|path| is_same_file(path, input)), Usage(refusal()));
    }
    crate::exit::on_shrinking_file();
    let mut images = Images::open(&args.elf)?;
    args.level.iter().try_for_each(|it| images.add(it.level, &it.path, it.offset))?;
    let mut dump = Dump::default();
    args.dumps.iter().try_for_each(|path| dump.read(path))?;
    let imported = hwtally_import::import(&dump, &images)?;

    let write = || {
        let mut destination = Destination::create(&args.output)?;
        imported.write(&mut destination.writer(&imported.description)?)?;
        destination.commit();
        std::io::Result::Ok(destination.location())
    };
    let location = write().with_context(|| format!("cannot write to {name}"))?;
    let is_stdout = args.output == Path::new("-");
    let recording = location.filter(|_| !is_stdout).map(|path| path.display().to_string());

    let mut warnings: Vec<_> = imported.warnings.iter().map(ToString::to_string).collect();
    warnings.extend(images.keep_copies().err().map(|error| error.to_string()));
    let mut out = if is_stdout { Output::stderr() } else { Output::stdout() };
    match args.format {
        Document::Json => render::json(&mut out, &imported.summary, recording, &warnings)?,
        Document::Text => {
            render::text(&mut out, &imported.summary, recording)?;
            out.flush()?;
            warnings.iter().for_each(output::warn);
        }
    }
    Ok(ExitCode::SUCCESS)
}
