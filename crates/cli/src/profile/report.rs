//! Runs the analysis that a destination needs, and sends it there.

use std::io::Write;

use anyhow::{anyhow, ensure};
use hwtally_analysis::Symbols;
use hwtally_analysis::inference::{self, Addresses};
use hwtally_analysis::memory::Summary;
use hwtally_analysis::profile::{Profile, Query};
use hwtally_analysis::samples::Samples;
use hwtally_format::attr::SampleType;
use hwtally_view::profile::{self, Profiles, Settings};
use hwtally_view::{About, Medium, annotate, flame, memory};

use super::findings::Opening;
use super::flags::Flags;
use super::warnings;
use crate::destination::{Destination, Export, ViewWriter, about};
use crate::documents;
use crate::exit::Usage;
use crate::input::Opened;
use crate::output::{Output, json};
use crate::perf;

pub(crate) fn report(
    flags: &Flags,
    destination: Destination,
    opened: &Opened,
) -> anyhow::Result<()> {
    if flags.mem_mode && Addresses::of(&opened.recording) == Addresses::Recorded {
        inference::check(&opened.recording).map_err(|why| unusable(opened, why))?;
    }
    let symbols = &destination.symbols(opened).demangling(!flags.no_demangle);
    let settings = &flags.settings(destination, opened)?;
    let report = Report { flags, opened, symbols, settings };
    let is_summary = flags.mem_mode && flags.sort.is_none() && flags.call_graph.is_none();
    let out = &mut Output::create(flags.output.as_deref())?;
    match destination {
        Destination::Export(export) => report.export(export, out),
        Destination::Page(write) => report.page(write, out),
        Destination::Browser | Destination::Text if is_summary => report.memory(destination, out),
        Destination::Browser => report.browse(out),
        _ => report.tables(destination, out),
    }?;
    Ok(out.flush()?)
}

/// Says why a recording cannot answer for memory, and what would.
pub(crate) fn unusable(opened: &Opened, why: inference::Error) -> anyhow::Error {
    let next = match why {
        inference::Error::NoBinaries => "give the recorded ones with --symfs",
        inference::Error::NoSamples => "record processes that are busy, or raise -F",
        _ => "record with `hwtally mem record`",
    };
    anyhow!("{} cannot say how memory was used: {why}; {next}", opened.name)
}

struct Report<'a> {
    flags: &'a Flags,
    opened: &'a Opened,
    symbols: &'a Symbols<'a>,
    settings: &'a Settings,
}

impl<'a> Report<'a> {
    fn summary(&self) -> anyhow::Result<Summary> {
        let Settings { query, options, .. } = self.settings;
        let summary = Summary::collect(self.symbols, &query.window, &options.filter);
        summary.map_err(|why| unusable(self.opened, why))
    }

    fn with_findings<'v>(&self, mut view: hwtally_view::View<'v>) -> hwtally_view::View<'v> {
        Opening::of(self.flags, self.symbols).iter().for_each(|opening| opening.lead(&mut view));
        view
    }

    /// The recording's warnings, then the result's own.
    fn warnings(&self, own: &[String]) -> Vec<String> {
        [&self.opened.warnings(self.symbols), own].concat()
    }

    /// What comes before anything is printed.
    fn begin(&self, warnings: &[String], out: &mut Output) -> anyhow::Result<()> {
        if !self.flags.quiet && !self.flags.just_recorded {
            self.opened.note_memory_source();
        }
        self.flags.warn(warnings);
        if self.flags.header && self.flags.format.is_none() {
            perf::header::write_header(out, &self.opened.recording)?;
        }
        Ok(())
    }

    fn open_browser(
        &self,
        view: hwtally_view::View,
        own: &[String],
        out: &mut Output,
    ) -> anyhow::Result<()> {
        let shown = self.warnings(own).into_iter().filter(|_| !self.flags.quiet).collect();
        let ended = Destination::Browser.show(view, about(self.opened, shown), out);
        // Browsing looks more up, so there may be more to say at the end than at the start.
        self.flags.warn(&self.warnings(own));
        ended
    }

    fn memory(&self, destination: Destination, out: &mut Output) -> anyhow::Result<()> {
        let (summary, profiles) = (self.summary()?, Profiles::new(self.symbols, self.settings));
        if matches!(destination, Destination::Browser) && summary.total.samples > 0 {
            return self.open_browser(memory::view(&summary, &profiles, Medium::Screen), &[], out);
        }
        self.begin(&self.warnings(&[]), out)?;
        Ok(hwtally_view::print(out, &memory::view(&summary, &profiles, Medium::Print))?)
    }

    fn browse(&self, out: &mut Output) -> anyhow::Result<()> {
        let profiles = Profiles::new(self.symbols, self.settings);
        if profiles.profile().events().next().is_none() {
            return self.tables(Destination::Text, out);
        }
        let own = warnings::of_profile(self.flags, self.settings, profiles.profile());
        self.open_browser(self.with_findings(profile::browsed(&profiles)), &own, out)
    }

    fn tables(&self, destination: Destination, out: &mut Output) -> anyhow::Result<()> {
        let (flags, settings, recording) = (self.flags, self.settings, &self.opened.recording);
        let with_summary =
            flags.mem_mode && flags.sort.is_none() && matches!(destination, Destination::Json);
        let summary = with_summary.then(|| self.summary()).transpose()?;
        let layout = flags.layout(settings, recording);
        let profile = match layout.splits_modes() {
            true => Profile::collect(self.symbols, &settings.query),
            false => Profile::collect_for(self.symbols, &settings.query, &settings.options),
        };
        let tables = settings.tables(&profile);
        let warnings = self.warnings(&warnings::of_profile(flags, settings, &profile));
        self.begin(&warnings, out)?;
        Ok(match destination {
            Destination::Json => {
                let is_inferred = Addresses::of(recording) == Addresses::Inferred;
                let document = documents::profile::Document {
                    header: flags.header.then(|| documents::recording::header(recording)),
                    opening: Opening::of(flags, self.symbols).map(|opening| opening.document()),
                    source: flags.mem_mode.then_some(if is_inferred {
                        "inferred"
                    } else {
                        "hardware"
                    }),
                    summary: summary.as_ref().map(documents::memory::summary),
                    events: documents::profile::events(&tables, settings),
                };
                json::write(out, &document, &warnings)
            }
            Destination::Csv => documents::profile::write_csv(out, &tables, settings),
            Destination::Perf => perf::report::write(out, &tables, &layout),
            _ => hwtally_view::print(out, &self.with_findings(profile::printed(tables, settings))),
        }?)
    }

    /// Unlike a table, these formats leave out of their totals what the filters hide.
    fn samples(&self) -> Samples<'a> {
        let sample_filter = self.settings.options.filter.clone();
        Samples::new(self.symbols, Query { sample_filter, ..self.settings.query.clone() })
    }

    fn page(&self, write: ViewWriter, out: &mut Output) -> anyhow::Result<()> {
        let has_levels = self.opened.recording.has_fields(SampleType::ADDR | SampleType::DATA_SRC);
        let summary = match self.flags.mem_mode {
            true => Some(self.summary()?),
            false => has_levels.then(|| self.summary().ok()).flatten(),
        };
        let (mut samples, profiles) = (self.samples(), Profiles::new(self.symbols, self.settings));
        let Settings { query, options, sources, .. } = self.settings;
        let sources = Some(sources).filter(|_| !self.flags.no_source);
        let hottest =
            annotate::Hottest::collect(self.symbols, &query.window, &options.filter, sources);
        let profile = samples.profile_over_time();
        let mut views = vec![self.with_findings(flame::view(&samples, &profile))];
        views.extend(
            summary.as_ref().map(|summary| memory::view(summary, &profiles, Medium::Screen)),
        );
        if self.flags.mem_mode {
            views.reverse();
        }
        views.push(hottest.view());
        let warnings =
            self.warnings(&[profile.naming_advice(), warnings::of_samples(&samples)].concat());
        let about = About { slice: self.flags.selection.given(), ..about(self.opened, warnings) };
        write(&views, &about, out)?;
        out.flush()?;
        self.flags.warn(&about.warnings);
        Ok(())
    }

    fn export(&self, export: Export, out: &mut Output) -> anyhow::Result<()> {
        let name = self.flags.format.map_or("", |format| format.name);
        ensure!(
            !export.needs_times || self.opened.recording.has_fields(SampleType::TIME),
            "{} has no samples with times, which --format {name} needs; record with -T",
            self.opened.name
        );
        if out.width().is_some() {
            let advice = "this format is binary, and standard output is a terminal; add -o FILE";
            ensure!(!export.is_binary, Usage(advice.into()));
            self.opened.finish_progress();
        }
        let write = export.write_counts.filter(|_| self.flags.show_nr_samples);
        let mut samples = self.samples();
        write.unwrap_or(export.write)(&mut samples, out)?;
        out.flush()?;
        self.flags.warn(&self.warnings(&warnings::of_samples(&samples)));
        Ok(())
    }
}
