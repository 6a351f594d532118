//! Which target each of flang's jobs is for.

use super::job::{Job, NO_MODULES};
use fortmod_scanner::{Diagnostic, Result, Target, toolchain::target::is_gpu_triple, words};
use std::ffi::{OsStr, OsString};

/// An error unless each job that reads Fortran has a target, and each target one such job.
pub fn assign_targets(jobs: Vec<Vec<OsString>>) -> Result<Vec<Job>> {
    let mut jobs: Vec<_> = jobs
        .into_iter()
        .map(|words| Job {
            words,
            target: None,
        })
        .collect();
    let has_cpu_job = jobs.iter().any(|job| {
        job.reads_source()
            && job
                .text("-triple")
                .is_some_and(|triple| !is_gpu_triple(triple))
    });
    let mut analysed: Vec<Target> = Vec::new();
    for job in jobs.iter_mut().filter(|job| job.reads_source()) {
        let Some(target) = job.front_end_target(has_cpu_job) else {
            return Err(
                job.unassignable("it names no triple, or a language that fortmod does not know")
            );
        };
        job.target = Some(target.clone());
        if !job.analyses() {
            continue;
        }
        match analysed.iter().find(|other| other.name == target.name) {
            Some(other) if other.is_host() => {
                return Err(job.unassignable(
                    "the host has a job already, and nothing marks this one as a device's",
                ));
            }
            Some(other) => {
                return Err(Diagnostic::unable(format!(
                    "two offload jobs are both for {}",
                    other.name
                ))
                .help("name each architecture once"));
            }
            None => analysed.push(target),
        }
    }
    Ok(jobs)
}

impl Job {
    /// Later stages of the front end read `-x ir` or MLIR.
    fn reads_source(&self) -> bool {
        self.has("-fc1")
            && !self
                .text("-x")
                .is_some_and(|language| language.ends_with("ir"))
    }

    /// `has_cpu_job` tells a GPU that is a device from one that `--target` made the host.
    fn front_end_target(&self, has_cpu_job: bool) -> Option<Target> {
        let (triple, language) = (self.text("-triple")?, self.text("-x")?);
        if !language.starts_with("f95") && !language.starts_with("cuda") {
            return None;
        }
        let is_gpu = is_gpu_triple(triple);
        // In flang 22 nothing marks a device job of CUDA Fortran.
        let is_device = self.has("-fopenmp-is-target-device")
            || self.has(NO_MODULES)
            || (is_gpu && (has_cpu_job || language.starts_with("cuda")));
        if !is_device {
            return Some(Target::host(triple));
        }
        let in_target_id = |feature: &&str| matches!(feature.get(1..), Some("xnack" | "sramecc"));
        let features = self
            .values("-target-feature")
            .filter_map(OsStr::to_str)
            .filter(in_target_id);
        // A CPU device runs on whatever the host has: its name must not follow `-march`.
        let arch = self.text("-target-cpu").filter(|_| is_gpu);
        Some(Target::device(triple, arch, &Vec::from_iter(features)))
    }

    fn unassignable(&self, cause: &str) -> Diagnostic {
        Diagnostic::fault(format!(
            "fortmod cannot tell which target a front-end job is for: {cause}\n  {}",
            words::shell_words(&self.words)
        ))
        .help("use a fortmod that is as recent as the compiler, or report the output of `fortmod doctor` with these flags")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fortmod_scanner::words::split_gnu_words;

    fn targets(jobs: &[&str]) -> Result<Vec<String>> {
        let jobs = assign_targets(jobs.iter().map(split_gnu_words).collect())?;
        Ok(jobs
            .into_iter()
            .filter_map(|job| Some(job.target?.name))
            .collect())
    }

    const HOST: &str = "flang -fc1 -triple x86_64-pc-linux-gnu -x f95 a.f90";

    #[test]
    fn a_gpu_is_a_device_unless_it_is_the_only_target() {
        let cuda = "flang -fc1 -triple nvptx64-nvidia-cuda -target-cpu sm_80 -x cuda a.f90";
        let embed = "flang -fc1 -triple x86_64-pc-linux-gnu -x ir a.bc";
        assert_eq!(
            targets(&[cuda, "ptxas a.s", HOST, embed]).unwrap(),
            ["nvptx64-nvidia-cuda-sm_80", "host"]
        );
        let amd = "flang -fc1 -triple amdgpu9.0a-amd-amdhsa -target-cpu gfx90a -x f95 a.f90";
        assert_eq!(
            targets(&[HOST, amd]).unwrap(),
            ["host", "amdgcn-amd-amdhsa-gfx90a"]
        );
        assert_eq!(targets(&[amd]).unwrap(), ["host"]);
    }

    #[test]
    fn a_job_without_a_target_is_an_error() {
        for job in [
            "-triple riscv64-new-accelerator -x f95",
            "-triple amdgcn-amd-amdhsa -x hip",
            "-x f95",
        ] {
            let fault = targets(&[HOST, &format!("flang -fc1 {job} a.f90")]).unwrap_err();
            assert!(
                fault.message.contains("cannot tell which target") && fault.message.contains(job)
            );
        }
    }
}
