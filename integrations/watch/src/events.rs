//! The one place where watch mode sleeps: until a file event, a signal or the end of a child.

use crate::{Show, inputs::is_scratch, report::say, tracker::Tracker};
use fortmod_project::discover::nearest_folder;
use fortmod_scanner::{Diagnostic, Result};
use notify::{
    Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
    event::ModifyKind,
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};
use std::{
    collections::{HashMap, HashSet},
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::mpsc::{Receiver, Sender, channel},
    time::{Duration, Instant},
};

/// How often to look while the system has no watches to spare.
const FALLBACK_INTERVAL: Duration = Duration::from_millis(500);

enum Message {
    Files(notify::Result<Event>),
    Signal(i32),
    ChildEnded,
}

/// A signal asked fortmod to end.
pub struct Stop(i32);

impl Stop {
    /// Dies of the signal, so that a shell script around fortmod stops too.
    pub fn end_process(self) -> ! {
        drop(signal_hook::low_level::emulate_default_handler(self.0));
        std::process::exit(128 + self.0)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Activity {
    pub on_inputs: bool,
    pub on_others: bool,
}

pub struct Events {
    show: Show,
    sender: Sender<Message>,
    receiver: Receiver<Message>,
    chosen_interval: Option<Duration>,
    watcher: Option<RecommendedWatcher>,
    /// The system refused a watch, so fortmod polls until the next build.
    is_refused: bool,
    /// The refusal has been reported, and no watch has worked since.
    has_warned: bool,
    /// All three by canonical path, as events name them.
    watched: HashSet<PathBuf>,
    inputs: HashSet<PathBuf>,
    open_inputs: HashSet<PathBuf>,
    activity: Activity,
    wake_up: bool,
}

impl Events {
    pub fn new(poll: Option<Duration>, show: Show) -> Result<Self> {
        let (sender, receiver) = channel();
        // `nohup` ignores the hang-up and takes the terminal away. A handler would undo that.
        let has_terminal =
            io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
        let hang_up = has_terminal.then_some(SIGHUP);
        let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up))
            .map_err(|cause| Diagnostic::unable(format!("cannot catch signals: {cause}")))?;
        let forward = sender.clone();
        std::thread::spawn(move || {
            for signal in &mut signals {
                drop(forward.send(Message::Signal(signal)));
            }
        });
        Ok(Self {
            show,
            sender,
            receiver,
            chosen_interval: poll,
            watcher: None,
            is_refused: false,
            has_warned: false,
            watched: HashSet::new(),
            inputs: HashSet::new(),
            open_inputs: HashSet::new(),
            activity: Activity::default(),
            wake_up: false,
        })
    }

    /// A function that makes `wait` return, from any thread.
    pub fn waker(&self) -> impl FnOnce() + Send + 'static {
        let sender = self.sender.clone();
        move || drop(sender.send(Message::ChildEnded))
    }

    pub fn poll_interval(&self) -> Option<Duration> {
        self.chosen_interval
            .or(self.is_refused.then_some(FALLBACK_INTERVAL))
    }

    pub fn polls(&self) -> bool {
        self.poll_interval().is_some()
    }

    pub fn try_events_again(&mut self) {
        self.is_refused = false;
    }

    /// Whether an event has called for a look since this was last asked.
    pub fn take_wake_up(&mut self) -> bool {
        self.activity = Activity::default();
        std::mem::take(&mut self.wake_up)
    }

    pub fn has_open_inputs(&self) -> bool {
        !self.open_inputs.is_empty()
    }

    pub fn forget_open_inputs(&mut self) {
        self.open_inputs.clear();
    }

    /// Handles one message, or none if the time runs out.
    pub fn wait(&mut self, limit: Option<Duration>) -> std::result::Result<(), Stop> {
        match self.receiver.recv_timeout(limit.unwrap_or(Duration::MAX)) {
            Ok(Message::Signal(signal)) => return Err(Stop(signal)),
            Ok(Message::Files(Ok(event))) if !event.need_rescan() => self.note(&event),
            Ok(Message::Files(_)) => self.recover_from_loss(),
            Ok(Message::ChildEnded) | Err(_) => {}
        }
        Ok(())
    }

    /// What happens during the next `span`. An event on an input ends it early.
    pub fn gather(&mut self, span: Duration) -> std::result::Result<Activity, Stop> {
        let end = Instant::now() + span;
        while let Some(left) = end.checked_duration_since(Instant::now())
            && !self.activity.on_inputs
        {
            self.wait(Some(left))?;
        }
        Ok(std::mem::take(&mut self.activity))
    }

    fn note(&mut self, event: &Event) {
        let is_write = matches!(event.kind, EventKind::Modify(ModifyKind::Data(_)));
        let is_attribute = matches!(event.kind, EventKind::Modify(ModifyKind::Metadata(_)));
        let is_of_entry = !(is_write || is_attribute || event.kind.is_access());
        for path in &event.paths {
            let is_watched = self.watched.contains(path);
            if is_of_entry && is_watched {
                // Its watches went with it. A folder that takes its name needs new ones.
                self.unwatch(|folder| folder.starts_with(path));
            }
            if self.inputs.contains(path) {
                // Only inotify tells when a writer closes a file.
                if is_write && cfg!(target_os = "linux") {
                    self.open_inputs.insert(path.clone());
                } else {
                    self.open_inputs.remove(path);
                }
                (self.activity.on_inputs, self.wake_up) = (true, true);
            } else if is_watched || (is_of_entry && !is_scratch(path)) {
                (self.activity.on_others, self.wake_up) = (true, true);
            }
        }
    }

    fn recover_from_loss(&mut self) {
        if self.watcher.is_some() {
            say("the system lost file events; comparing every file instead");
        }
        self.drop_watcher();
        (self.activity.on_inputs, self.wake_up) = (true, true);
    }

    fn drop_watcher(&mut self) {
        self.watcher = None;
        self.watched.clear();
        self.open_inputs.clear();
    }

    fn unwatch(&mut self, is_unwanted: impl Fn(&Path) -> bool) {
        for folder in self.watched.extract_if(|folder| is_unwanted(folder)) {
            // The watch of a deleted folder is gone already.
            drop(
                self.watcher
                    .as_mut()
                    .map(|watcher| watcher.unwatch(&folder)),
            );
        }
    }

    /// Watches each folder in which a change could concern `tracker`, and no other.
    pub fn cover(&mut self, tracker: &Tracker, root: &Path) {
        if self.polls() {
            return;
        }
        let coverage = Coverage::of(tracker, root);
        self.inputs = coverage.inputs;
        self.open_inputs.retain(|path| self.inputs.contains(path));
        self.unwatch(|folder| !coverage.folders.contains(folder));
        match self.watch(coverage.folders) {
            Ok(()) if std::mem::take(&mut self.has_warned) => say("file events work again"),
            Ok(()) => {}
            Err(error) => {
                // Other programs can use the watches that are no good to us.
                self.drop_watcher();
                self.is_refused = true;
                if !std::mem::replace(&mut self.has_warned, true) {
                    (self.show)(&[refusal(&error)]);
                }
            }
        }
    }

    fn watch(&mut self, folders: HashSet<PathBuf>) -> notify::Result<()> {
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            none => {
                let sender = self.sender.clone();
                let forward = move |event| drop(sender.send(Message::Files(event)));
                let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
                let config = Config::default().with_event_kinds(kinds);
                none.insert(RecommendedWatcher::new(forward, config)?)
            }
        };
        for folder in folders {
            if self.watched.contains(&folder) {
                continue;
            }
            // Folders, not files: an editor that saves by rename makes a new file each time.
            match watcher.watch(&folder, RecursiveMode::NonRecursive) {
                Ok(()) => drop(self.watched.insert(folder)),
                Err(error) if matches!(error.kind, ErrorKind::PathNotFound) || !folder.is_dir() => {
                    self.wake_up = true;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn refusal(error: &notify::Error) -> Diagnostic {
    let cause = match error.kind {
        ErrorKind::MaxFilesWatch => "the system has run out of inotify watches".into(),
        _ => format!("file events are not available: {error}"),
    };
    Diagnostic::warning(format!("{cause}; polling instead")).help(
        "close other watchers, or raise fs.inotify.max_user_watches and max_user_instances \
         with sysctl; fortmod tries again after each build",
    )
}

/// Canonical paths.
#[derive(Default)]
struct Coverage {
    folders: HashSet<PathBuf>,
    inputs: HashSet<PathBuf>,
    resolved: HashMap<PathBuf, Option<PathBuf>>,
}

impl Coverage {
    fn of(tracker: &Tracker, root: &Path) -> Self {
        let mut coverage = Self::default();
        for folder in tracker.folders() {
            coverage.add_folder(folder, root);
        }
        for file in tracker.files() {
            let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
            for hop in std::iter::successors(Some(file.clone()), follow).take(40) {
                let folder = hop
                    .parent()
                    .and_then(|folder| coverage.add_folder(folder, root));
                let named = folder.zip(hop.file_name());
                coverage
                    .inputs
                    .extend(named.map(|(folder, name)| folder.join(name)));
            }
        }
        coverage
    }

    /// Returns its canonical path. For one that is missing, watches where it would appear.
    fn add_folder(&mut self, folder: &Path, root: &Path) -> Option<PathBuf> {
        if let Some(known) = self.resolved.get(folder) {
            return known.clone();
        }
        let canonical = folder.canonicalize().ok().filter(|path| path.is_dir());
        self.resolved.insert(folder.into(), canonical.clone());
        self.folders.extend(canonical.clone());
        let mut above = Vec::new();
        if canonical.is_none() {
            above.extend(nearest_folder(folder));
        }
        if canonical.as_deref() != Some(folder) {
            let links = folder.ancestors().filter(|path| path.is_symlink());
            above.extend(links.filter_map(|link| Some(link.parent()?.to_owned())));
        }
        // A folder gets no event when one above it is moved.
        above.extend(
            folder
                .parent()
                .filter(|path| path.starts_with(root))
                .map(Into::into),
        );
        for folder in above {
            self.add_folder(&folder, root);
        }
        canonical
    }
}
