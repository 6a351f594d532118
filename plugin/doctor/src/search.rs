//! Search orders. Each place gets a file of the same name; the one that is read is then removed,
//! until none is found any more.

use crate::{
    Outcome, listed,
    samples::empty_module,
    trial::{Compile, MODULES, PLACES, Trial},
};
use fortmod_scanner::{Diagnostic, ModuleName, Result, files, modules::lookup::SearchPath};

/// A folder of the trial, and its name in a report.
type Place = (&'static str, &'static str);

pub fn modules(trial: &Trial) -> Result<Outcome> {
    let user = |(folder, _): Place| {
        trial.prepare("user.f90", &format!("      subroutine user()\n      use placed, only: in_{folder}\n      end subroutine\n"), &[])
    };
    let compile = user(PLACES[0])?;
    let context = trial.context(&compile)?;
    let file = context
        .toolchain
        .naming()
        .module_file(&ModuleName::new("placed"));
    // The module folder comes last among the places, so its own file stays.
    for (folder, _) in PLACES {
        let text = format!(
            "      module placed\n      integer, parameter :: in_{folder} = 1\n      end module\n"
        );
        let provider = trial.prepare("placed.f90", &text, &[])?;
        let (written, wanted) = (
            trial.path(MODULES).join(&file),
            trial.path(folder).join(&file),
        );
        if let Some(errors) = trial.run(&provider)? {
            return Ok(provider.rejected(&errors));
        } else if !written.is_file() {
            return Ok(provider.mismatch(&format!("{file} was not written to the module folder")));
        }
        std::fs::rename(&written, &wanted).map_err(Diagnostic::io("write", &wanted))?;
        // Where a wrapper adds offload flags, this would beat every host file.
        files::remove(&written.with_extension("modmic"))?;
    }
    let host = &context.toolchain.targets[0];
    let predict = || {
        let found =
            SearchPath::new(&context.args, host, &compile.source)?.find(&file, &host.target)?;
        Ok(PLACES.into_iter().find(|(folder, _)| {
            found
                .as_ref()
                .is_some_and(|found| found.folder == trial.path(folder))
        }))
    };
    let observe = |candidates: &[Place]| {
        for place in candidates {
            if trial.run(&user(*place)?)?.is_none() {
                return Ok(Some(*place));
            }
        }
        Ok(None)
    };
    compare_orders(trial, &compile, &file, predict, observe)
}

pub fn includes(trial: &Trial, line: &str) -> Result<Outcome> {
    let flags = Vec::from_iter(
        line.starts_with('#')
            .then_some(trial.conventions().preprocess_flag),
    );
    let compile = trial.prepare("sample.f90", line, &flags)?;
    for (folder, _) in PLACES {
        let text = empty_module(&format!("in_{folder}"));
        files::write_atomically(&trial.path(folder).join("part.inc"), text.as_bytes())?;
    }
    let place_of = |names: std::collections::BTreeSet<String>| {
        let has = |folder: &str| {
            names.iter().any(|name| {
                name.to_ascii_lowercase()
                    .starts_with(&format!("in_{folder}."))
            })
        };
        PLACES.into_iter().find(|(folder, _)| has(folder))
    };
    let predict = || Ok(place_of(trial.predict(&compile)?));
    let observe = |_: &[Place]| {
        trial.run(&compile)?;
        Ok(place_of(trial.take_module_files()?.into_keys().collect()))
    };
    compare_orders(trial, &compile, "part.inc", predict, observe)
}

/// `predict` and `observe` say which place serves `file`. `observe` gets those that still have it.
fn compare_orders(
    trial: &Trial,
    compile: &Compile,
    file: &str,
    predict: impl Fn() -> Result<Option<Place>>,
    observe: impl Fn(&[Place]) -> Result<Option<Place>>,
) -> Result<Outcome> {
    let (mut left, mut order) = (PLACES.to_vec(), Vec::new());
    let mut differences = Vec::new();
    while !left.is_empty() {
        let predicted = predict()?;
        left.sort_by_key(|place| Some(*place) != predicted);
        let read = observe(&left)?;
        if read != predicted {
            let [read, predicted] =
                [read, predicted].map(|place| listed(place.map(|(_, name)| name)));
            let places = listed(left.iter().map(|(_, name)| name));
            differences.push(format!(
                "with {file} in: {places}\n  predicted: {predicted}\n  read: {read}"
            ));
        }
        let Some(read) = read else { break };
        files::remove(&trial.path(read.0).join(file))?;
        left.retain(|place| *place != read);
        order.push(read.1);
    }
    Ok(match differences.first() {
        Some(first) => {
            compile.mismatch(&format!("{first}\nthe compiler's order: {}", listed(order)))
        }
        None => Outcome::Agrees(listed(order)),
    })
}
