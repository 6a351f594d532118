//! Lets a running Make ask fortmod a question, and wait for the reply.
//!
//! It goes through two named pipes, which Make reaches with `$(file)`. `$(shell)` would not do:
//! Make 4.4 expands every exported variable for it, and that may run the user's commands once more.

use crate::{session::Session, signals};
use fortmod_scanner::{Diagnostic, Result};
use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::{
        signal::{Signal, kill},
        stat::Mode,
    },
};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

/// Ends a question. No makefile holds this character.
const END: u8 = 3;
const BETWEEN_LOOKS_FOR_THE_ASKER: Duration = Duration::from_micros(100);

pub struct Channel {
    questions: PathBuf,
    replies: PathBuf,
}

/// What happens to Make after a question.
pub enum Reply {
    Text(Vec<u8>),
    /// Make is killed, as it has told all that was wanted of it.
    Stop,
}

impl Reply {
    pub const NOTHING: Self = Self::Text(Vec::new());
}

impl Channel {
    pub fn create(session: &Session) -> Result<Self> {
        let [questions, replies] = ["questions", "replies"].map(|name| session.folder.join(name));
        for path in [&questions, &replies] {
            nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)
                .map_err(|cause| Diagnostic::io("create the named pipe", path)(cause.into()))?;
        }
        Ok(Self { questions, replies })
    }

    /// Text for a makefile, which expands to the reply. A question starts with a letter for its kind.
    pub fn ask_from_make(&self, question: &str) -> String {
        let (questions, replies) = (self.questions.display(), self.replies.display());
        let end = char::from(END);
        format!("$(file >{questions},{question}{end})$(file <{replies})")
    }

    /// A line for a shell script, which runs the reply as its own code. `question` is one word.
    pub fn ask_from_shell(&self, question: &str) -> String {
        let (questions, replies) = (self.questions.display(), self.replies.display());
        format!(
            "printf '%s\\00{END}\\n' {question} >{questions}; eval \"$(command -p cat {replies})\"\n"
        )
    }

    /// Keeps Make from waiting for ever on a fortmod that has been killed.
    pub fn tie_to_this_process(command: &mut Command) {
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(command, || {
                Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)
            });
        }
    }

    /// Gives each question's kind and text to `answer`, until `make` has ended.
    pub fn serve(
        &self,
        make: Child,
        mut answer: impl FnMut(u8, &[u8]) -> Result<Reply>,
    ) -> Result<ExitStatus> {
        let failed = Diagnostic::io("read", &self.questions);
        // It is open for writing too, so that it has no end between two questions.
        let pipe = File::options().read(true).write(true).open(&self.questions);
        let (pipe, id) = (pipe.map_err(&failed)?, signals::id_of(&make));
        let has_ended = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                let status = signals::wait(make);
                has_ended.store(true, Ordering::SeqCst);
                (&pipe).write_all(&[END]).map_err(&failed).and(status)
            });
            let mut converse = || {
                for question in BufReader::new(&pipe).split(END) {
                    let question = question.map_err(&failed)?;
                    if has_ended.load(Ordering::SeqCst) {
                        break;
                    }
                    let question = question.trim_ascii_start();
                    let (kind, text) = question.split_first().unwrap_or((&0, &[]));
                    match answer(*kind, text)? {
                        // An asker that has been interrupted needs no reply.
                        Reply::Text(text) => drop(self.reply(&text, &has_ended)),
                        Reply::Stop => break,
                    }
                }
                Ok(())
            };
            let outcome = converse();
            if !has_ended.load(Ordering::SeqCst) {
                let _ = kill(id, Signal::SIGKILL);
            }
            let lost = |_| Err(Diagnostic::unable("cannot wait for Make"));
            outcome.and(waiter.join().unwrap_or_else(lost))
        })
    }

    /// A plain `open` would wait for ever if the asker has died meanwhile.
    fn reply(&self, text: &[u8], has_ended: &AtomicBool) -> io::Result<()> {
        let mut options = File::options();
        options.write(true).custom_flags(OFlag::O_NONBLOCK.bits());
        loop {
            match options.open(&self.replies) {
                Ok(mut pipe) => {
                    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::empty()))?;
                    return pipe.write_all(text);
                }
                Err(cause) if has_ended.load(Ordering::SeqCst) => return Err(cause),
                Err(_) => std::thread::sleep(BETWEEN_LOOKS_FOR_THE_ASKER),
            }
        }
    }
}
