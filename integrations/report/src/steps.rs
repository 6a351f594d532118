//! The steps of a clean build, as it is and as fortmod would arrange them.

use crate::{schedule::Step, timeline::Span, times::Times, uses::Uses};
use fortmod_audit::{Build, Compile};
use fortmod_cmake::description::is_optimised;
use fortmod_scanner::paths;
use std::collections::HashSet;

/// The front end's share of a compile, as measured on tblite with gfortran -O3 and -O0.
const FRONT_END_SHARE: f64 = 0.13;
const UNOPTIMISED_FRONT_END_SHARE: f64 = 0.45;

/// The three lists start with the same steps.
pub struct Steps {
    /// With each source compiled in one pass.
    pub as_it_is: Vec<Step>,
    /// Without stock CMake's scans, which make each library wait for those that it links.
    pub one_pass: Vec<Step>,
    pub modules_first: Vec<Step>,
    /// The unit that each compiles, or else what it writes.
    labels: Vec<Result<usize, String>>,
}

/// One step for each unit, which waits for nothing but its modules.
pub fn compiles_alone(uses: &Uses, times: &Times) -> Vec<Step> {
    let step = |(unit, cost): (usize, &f64)| Step {
        seconds: *cost,
        needs: uses.needs(unit).collect(),
        rank: 0,
    };
    times.costs.iter().enumerate().map(step).collect()
}

impl Steps {
    pub fn new(build: &Build, uses: &Uses, times: &Times) -> Self {
        // The compiles come first, then the manifest's edges or the ends of the libraries.
        let count = build.compiles.len();
        let mut base = Vec::from_iter(times.costs.iter().zip(&build.compiles).map(
            |(cost, compile)| Step {
                seconds: *cost,
                needs: Vec::new(),
                rank: compile.edge as i64,
            },
        ));
        let mut labels = Vec::from_iter((0..count).map(Ok));
        let mut scans = Vec::new();
        if let Some(manifest) = &build.manifest {
            let mut is_built = HashSet::new();
            let goals = manifest.producer(&build.folder.join("all")).into_iter();
            for goal in goals.chain(build.compiles.iter().map(|it| it.edge)) {
                manifest.prerequisites(goal, &mut is_built);
            }
            for (id, edge) in manifest.edges.iter().enumerate() {
                let is_first_pass = edge.rule == "modules"
                    || edge.outputs[0]
                        .extension()
                        .is_some_and(|end| end == "fortmod-first");
                let logged = times.log[id]
                    .filter(|_| times.are_known && is_built.contains(&id) && !is_first_pass);
                let needs = edge
                    .inputs
                    .iter()
                    .chain(&edge.order_only)
                    .filter_map(|path| manifest.producer(path));
                base.push(Step {
                    seconds: logged.map_or(0.0, |it| it.end - it.start),
                    needs: needs.map(|id| count + id).collect(),
                    rank: id as i64,
                });
                labels.push(Err(paths::text(&edge.output_words[0])));
                let is_scan = edge.rule.starts_with("Fortran_")
                    && (edge.rule.contains("SCAN__") || edge.rule.contains("DYNDEP__"));
                scans.extend(is_scan.then_some((count + id, edge.rule.contains("DYNDEP__"))));
            }
            // An edge that compiles is left to stand for the end of its compiles.
            for (unit, compile) in build.compiles.iter().enumerate() {
                base[unit].needs = base[count + compile.edge].needs.clone();
            }
            for compile in &build.compiles {
                base[count + compile.edge] = Step::default();
            }
            for (unit, compile) in build.compiles.iter().enumerate() {
                base[count + compile.edge].needs.push(unit);
            }
        } else {
            base.resize(count + build.earlier_libraries.len(), Step::default());
            for (unit, library) in build
                .compiles
                .iter()
                .enumerate()
                .filter_map(|(unit, it)| Some((unit, it.library?)))
            {
                base[unit].needs.extend(
                    build.earlier_libraries[library]
                        .iter()
                        .map(|earlier| count + earlier),
                );
                base[count + library].needs.push(unit);
            }
        }
        let with_modules = |mut steps: Vec<Step>| {
            (0..count).for_each(|unit| steps[unit].needs.extend(uses.needs(unit)));
            steps
        };
        let as_it_is = with_modules(base.clone());
        for &(id, is_collator) in &scans {
            base[id].seconds = 0.0;
            if is_collator {
                base[id].needs.clear();
            }
        }
        // The hook starts the longest compiles first.
        if !scans.is_empty() {
            base[..count]
                .iter_mut()
                .for_each(|step| step.rank = -(step.seconds * 1000.0) as i64);
        }
        Self {
            as_it_is,
            one_pass: with_modules(base.clone()),
            modules_first: with_first_passes(base, build, uses),
            labels,
        }
    }

    /// `starts` is for `as_it_is`.
    pub fn spans(&self, starts: &[f64]) -> Vec<Span> {
        let all = self.as_it_is.iter().zip(starts).zip(&self.labels);
        let span = |((step, start), label): ((&Step, &f64), &Result<usize, String>)| Span {
            file: label.clone().ok(),
            output: label.clone().err().unwrap_or_default(),
            start: *start,
            seconds: step.seconds,
            lane: 0,
        };
        all.filter(|((step, _), _)| step.seconds > 0.0)
            .map(span)
            .collect()
    }
}

fn with_first_passes(mut steps: Vec<Step>, build: &Build, uses: &Uses) -> Vec<Step> {
    let first_pass = steps.len();
    for (unit, compile) in build.compiles.iter().enumerate() {
        let seconds = if uses.provided[unit].is_empty() {
            0.0
        } else {
            steps[unit].seconds * front_end_share(compile)
        };
        let mut needs = std::mem::replace(&mut steps[unit].needs, vec![first_pass + unit]);
        needs.extend(uses.needs(unit).map(|need| first_pass + need));
        steps.push(Step {
            seconds,
            needs,
            rank: i64::MIN,
        });
    }
    steps
}

fn front_end_share(compile: &Compile) -> f64 {
    let words = compile.invocation.args.words();
    if is_optimised(words.iter().map(|word| word.as_os_str())) {
        FRONT_END_SHARE
    } else {
        UNOPTIMISED_FRONT_END_SHARE
    }
}
