//! Remote execution of one compile.

use crate::{
    execution::execute,
    failure::{Failure, Result, Scope},
    report::{Report, moved_paths},
    session::Session,
    slots,
    storage::{Storage, Wanted},
    tools::Tools,
    worker::{self, MIRROR, Package},
};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{Action, ActionResult},
    google::protobuf,
};
use fortmod_compile::{JobOutput, Ran, Script};

impl Session {
    pub fn run(&self, script: &Script) -> Option<Ran> {
        let ran = self.run_remotely(script);
        let compiles_here = ran
            .as_ref()
            .is_none_or(|ran| ran.jobs.iter().any(|job| job.status != 0));
        if compiles_here {
            self.slot.get_or_init(slots::take);
        } else {
            self.counts.borrow_mut().executions += 1;
        }
        ran
    }

    pub fn failed_only_there(&self, stderr: &[u8]) {
        let cause = format!("failed a compile that succeeds here ({})", gist(stderr));
        self.fail(Failure::new(Scope::Compile, cause));
    }

    fn run_remotely(&self, script: &Script) -> Option<Ran> {
        let mut tools = Tools::new(&script.tools)?;
        self.tools.set(Some(tools.identity()));
        let checked = self
            .state()
            .checked_workers
            .iter()
            .filter(|(identity, _)| *identity == tools.identity());
        tools.passed_stamps = checked.map(|(_, stamp)| stamp.clone()).collect();
        let Some(mut package) = worker::pack(script, &tools) else {
            tracing::debug!("compiling here, as an input is unreadable or a path is not UTF-8");
            return None;
        };
        self.with_server(&[Scope::Upload, Scope::Execution], async |storage| {
            let result = self.execute(storage, &mut package).await?;
            self.collect(storage, script, &package, result).await
        })
    }

    async fn execute(&self, storage: &Storage, package: &mut Package) -> Result<ActionResult> {
        let (limit, platform) = (
            self.settings.execute_timeout,
            Some(self.settings.platform.clone()),
        );
        #[expect(
            deprecated,
            reason = "servers before version 2.2 of the protocol look only here"
        )]
        {
            package.command.platform = platform.clone();
        }
        let action = Action {
            command_digest: Some(package.blobs.add_message(&package.command)),
            input_root_digest: Some(package.input_root.clone()),
            timeout: Some(protobuf::Duration {
                seconds: limit.as_secs_f64().ceil() as i64,
                nanos: 0,
            }),
            // The compile step stores the result under its own key, once it has checked it.
            do_not_cache: true,
            platform,
            ..Default::default()
        };
        let action = package.blobs.add_message(&action);
        execute(storage, &action, &package.blobs, limit).await
    }

    async fn collect(
        &self,
        storage: &Storage,
        script: &Script,
        package: &Package,
        result: ActionResult,
    ) -> Result<Ran> {
        let logs: Vec<_> = (0..script.jobs.len()).flat_map(worker::logs).collect();
        let streams = [
            Wanted::stream(result.stdout_digest, result.stdout_raw),
            Wanted::stream(result.stderr_digest, result.stderr_raw),
        ];
        let named = logs
            .iter()
            .chain(&package.outputs)
            .map(|path| Wanted::file(&result.output_files, path));
        let mut files = storage
            .download(streams.into_iter().chain(named).collect())
            .await?
            .into_iter();
        let mut next = || files.next().flatten().unwrap_or_default();

        let (mut report, stderr) = (Report::parse(&String::from_utf8_lossy(&next())), next());
        tracing::debug!(
            exit_code = result.exit_code,
            "the worker's report: {report:?}"
        );
        self.passed_stamp.replace(report.stamp.take());
        if let Some(refusal) = report.refusal {
            return Err(refusal);
        }
        if !report.is_complete || result.exit_code != 0 {
            let cause = format!(
                "has a worker that cannot run the compile (status {}: {})",
                result.exit_code,
                gist(&stderr)
            );
            return Err(Failure::new(Scope::Execution, cause)
                .help("a worker needs /usr/bin/env, sh, grep and the GNU core utilities"));
        }
        let messages: Vec<_> = script
            .jobs
            .iter()
            .map(|_| [next(), next()].map(|log| report.with_local_paths(&log)))
            .collect();
        let jobs = report
            .statuses
            .iter()
            .zip(messages)
            .map(|(&status, [stdout, stderr])| JobOutput {
                status,
                stdout,
                stderr,
            });
        let ran = Ran {
            jobs: jobs.collect(),
            outputs: files.collect(),
        };
        let names_mirror =
            |output: &Vec<u8>| memchr::memmem::find(output, MIRROR.as_bytes()).is_some();
        if !script.may_embed_worker_path && ran.outputs.iter().flatten().any(names_mirror) {
            return Err(moved_paths(Scope::Compile));
        }
        Ok(ran)
    }
}

/// The line of some messages that most likely names the cause.
fn gist(messages: &[u8]) -> String {
    let text = anstream::adapter::strip_bytes(messages).into_vec();
    let text = String::from_utf8_lossy(&text);
    let error = text
        .lines()
        .find(|line| line.to_lowercase().contains("error"));
    format!(
        "{:.300}",
        error.or(text.lines().next()).unwrap_or("no message")
    )
}
