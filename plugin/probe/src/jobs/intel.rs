//! The jobs that ifx's driver would run, as `-###` prints them, and its flags for devices.

use super::Job;
use fortmod_scanner::{Diagnostic, Options, Result, Target, TargetFacts, words};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
};

const PREPROCESSOR: &str = "fpp";
const FRONT_END: &str = "xfortcom";

/// A job has a target if it is the first of that target to read the source: fpp, or else the
/// front end. Empty for a listing that is not ifx's, such as ifort's.
pub fn read(listing: &[u8]) -> Vec<Job> {
    let lines = listing.split(|byte| *byte == b'\n');
    let mut jobs: Vec<Job> = Vec::new();
    for words in lines.filter_map(split_job) {
        let mut job = Job {
            words,
            target: None,
        };
        // The host's code is generated from its IR, by a job that has the device's macros.
        if job.runs(FRONT_END) && job.text("-source_form") != Some("ir") {
            let target = job.text("-triple").map(|triple| {
                if job.has("-offload_target") {
                    Target::device(triple, None, &[])
                } else {
                    Target::host(triple)
                }
            });
            match jobs.last_mut().filter(|before| before.runs(PREPROCESSOR)) {
                Some(preprocessor) => preprocessor.target = target,
                None => job.target = target,
            }
        }
        jobs.push(job);
    }
    if !jobs.iter().any(|job| job.target.is_some()) {
        jobs.clear();
    }
    jobs
}

pub fn preprocesses(jobs: &[Job]) -> bool {
    jobs.iter().any(|job| job.runs(PREPROCESSOR))
}

impl Job {
    fn runs(&self, program: &str) -> bool {
        Path::new(&self.words[0]).ends_with(program)
    }
}

/// Each word is in quotes, and a quote within it is not escaped. An option may share its quotes
/// with its value, as in `"-module mod"`. The copy of the whole command line is left out.
fn split_job(line: &[u8]) -> Option<Vec<OsString>> {
    let mut rest = line.trim_ascii_end().strip_prefix(b"\"")?;
    let mut words = Vec::new();
    loop {
        let is_end = |at: &usize| {
            let after = rest[*at..].strip_prefix(b"\" ");
            after.is_some_and(|after| after.trim_ascii_start().starts_with(b"\""))
        };
        let end = (0..rest.len()).find(is_end);
        let word = end.map_or(rest.strip_suffix(b"\""), |end| Some(&rest[..end]))?;
        let parts = match word {
            _ if word.starts_with(b"-options-string") => 0,
            [b'-', second, ..] if second.is_ascii_lowercase() => 2,
            _ => 1,
        };
        let parts = word.splitn(parts, |byte| *byte == b' ');
        words.extend(parts.map(|part| OsStr::from_bytes(part).to_owned()));
        match end {
            Some(end) => rest = &rest[end + 1..].trim_ascii_start()[1..],
            None => return (!words.is_empty()).then_some(words),
        }
    }
}

/// The driver's words that bring fortmod's device flags to the devices, and give those a module
/// folder of their own. Whatever follows `-fopenmp-targets=TRIPLE=` reaches every device.
pub fn device_words(
    devices: &[TargetFacts],
    options: &Options,
    module_folder: Option<&Path>,
) -> Result<Vec<OsString>> {
    let Some(TargetFacts { target: first, .. }) = devices.first() else {
        return Ok(Vec::new());
    };
    let flags = options.flags_for(first);
    if let Some(other) = (devices.iter()).find(|other| options.flags_for(&other.target) != flags) {
        return Err(Diagnostic::fault(format!(
            "{} and {} have different target flags, but ifx writes one `.modmic` file for all devices",
            first.name, other.target.name
        ))
        .help("give all devices the same flags with --device-flags, or build for each in a build folder of its own"));
    }
    let (mut words, mut others) = (Vec::new(), Vec::<OsString>::new());
    let mut flags = flags.into_iter();
    while let Some(mut flag) = flags.next() {
        if flag.starts_with("-D") || flag.starts_with("-U") {
            if flag.len() == 2 {
                flag.extend(flags.next());
            }
            // This way keeps quotes and blanks, but only takes options of one word.
            words.extend(words::owned(["-Xarch_device", &flag]));
        } else if flag.contains([' ', '\t', '"', '\'', '\\']) {
            return Err(Diagnostic::fault(format!(
                "ifx cannot pass `{flag}` to devices alone, as it holds a blank, a quote or a backslash"
            ))
            .help("spell that device flag without them"));
        } else {
            others.push(flag.into());
        }
    }
    others.extend(module_folder.map(|folder| words::joined("-module ", folder)));
    if !others.is_empty() {
        let start = format!("-fopenmp-targets={}=", first.triple);
        words.push(words::joined(&start, others.join(" ".as_ref())));
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_job_of_each_target_to_read_the_source_is_marked() {
        let jobs = read(
            br#"ifx: remark
"/i/fpp"    "-DS="a b"" "k.F90" "/t/1.i90"
"/i/xfortcom"    "-triple" "x86_64-linux" "-options-string -c " "-module my mod" "/t/1.i90"
"/i/xfortcom"    "-triple" "x86_64-linux" "-source_form" "ir" "/t/1.bc"
"/i/xfortcom"    "-triple" "spir64" "-offload_target" "k.F90"
rm /t/1.bc"#,
        );
        let targets = jobs.iter().map(|job| job.target.as_ref().map(|t| &*t.name));
        assert_eq!(
            Vec::from_iter(targets),
            [Some("host"), None, None, Some("spir64")]
        );
        assert_eq!(jobs[0].words[1], r#"-DS="a b""#);
        assert_eq!(jobs[1].words[3..], ["-module", "my mod", "/t/1.i90"]);
    }
}
