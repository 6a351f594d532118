//! What the `$(shell)` calls in a Makefile printed while Make read it. Each command runs once, for
//! the Make that builds. Whoever reads the Makefile again gets these in its place.

use crate::{
    session::{Journal, Session},
    state::State,
    text::Text,
};
use fortmod_scanner::{Digest, Result, files};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const TO_REPLAY: &str = "replay.json";

#[derive(Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct Answer {
    pub command: Text,
    pub output: Text,
    pub status: u8,
}

impl Journal for Answer {
    const FILE: &str = "answers";
}

/// In the order of the calls.
#[derive(Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Answers {
    pub calls: Vec<Answer>,
}

impl Answers {
    /// The answer to `command`, when it is called after the calls in `earlier`.
    pub fn next<'a>(
        &self,
        command: &Text,
        earlier: impl IntoIterator<Item = &'a Text>,
    ) -> Option<&Answer> {
        let repeats = earlier.into_iter().filter(|other| *other == command);
        let mut same = self.calls.iter().filter(|call| call.command == *command);
        same.nth(repeats.count())
    }

    pub fn last(&self, command: &Text) -> Option<&Answer> {
        self.calls.iter().rfind(|call| call.command == *command)
    }

    /// Has the next start of the session's Make take these in place of running the commands.
    pub fn replay_in(&self, session: &Session) -> Result<()> {
        files::save_state(&session.folder.join(TO_REPLAY), VERSION, self)
    }

    pub fn to_replay(session: &Session) -> Option<Self> {
        files::load_state(&session.folder.join(TO_REPLAY), VERSION)
    }

    /// Those of the last build in `folder` to which `-f` named these makefiles.
    pub fn remembered(state: &State, folder: &Path, makefiles: &[PathBuf]) -> Self {
        files::load_state(&path(state, folder, makefiles), VERSION).unwrap_or_default()
    }

    pub fn remember(&self, state: &State, folder: &Path, makefiles: &[PathBuf]) -> Result<()> {
        if *self == Self::remembered(state, folder, makefiles) {
            return Ok(());
        }
        files::save_state(&path(state, folder, makefiles), VERSION, self)
    }
}

fn path(state: &State, folder: &Path, makefiles: &[PathBuf]) -> PathBuf {
    let name = format!("answers-{:.12}.json", Digest::of_value(&makefiles));
    state.file(folder, name)
}
