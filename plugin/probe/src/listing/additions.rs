//! Tells a wrapper's flags from the user's, in a job that has both.

use fortmod_scanner::{CompilerArgs, toolchain::args::Argument};
use std::ffi::OsString;

/// The flags that are added before and after the user's.
#[derive(Debug, Default, PartialEq, Hash)]
pub struct Additions {
    pub leading: Vec<OsString>,
    pub trailing: Vec<OsString>,
}

impl Additions {
    /// `job` has the arguments that reach the front end, in order, of a compile under `args` and the marks.
    pub fn find<'a>(
        job: impl IntoIterator<Item = &'a Argument>,
        args: &CompilerArgs,
        is_mark: impl Fn(&Argument) -> bool,
    ) -> Self {
        let job: Vec<_> = job.into_iter().collect();
        let mark = |option| {
            job.iter()
                .position(|argument| argument.option == option && is_mark(argument))
        };
        let (folder_mark, macro_mark) = (mark("-I"), mark("-D"));
        let mut users: Vec<_> = args.arguments.iter().collect();
        let mut additions = Self::default();
        let mut has_added_switch = false;
        for (at, argument) in job
            .iter()
            .enumerate()
            .filter(|(_, argument)| !is_mark(argument))
        {
            let is_before = |mark: Option<usize>| mark.is_some_and(|mark| at < mark);
            let user = users
                .iter()
                .position(|own| (&own.option, &own.value) == (&argument.option, &argument.value));
            let is_users = user.map(|index| users.remove(index)).is_some();
            let is_switch = argument.option.starts_with("-f")
                && !argument.option.contains('/')
                && argument.value.is_none();
            let list = match argument.option.as_str() {
                // The last switch wins, so the user's are repeated where they follow an added one.
                _ if is_users && !(is_switch && has_added_switch) => continue,
                "-I" if is_before(folder_mark) => &mut additions.leading,
                "-D" | "-U" if is_before(macro_mark) => &mut additions.leading,
                _ => &mut additions.trailing,
            };
            list.extend(argument.words.iter().cloned());
            has_added_switch |= is_switch;
        }
        additions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fortmod_scanner::{Family, words::split_gnu_words};

    fn additions(user: &str, job: &str) -> [OsString; 2] {
        let parse = |line| {
            CompilerArgs::parse(Family::Gfortran, &split_gnu_words(line), "/".as_ref()).unwrap()
        };
        let found = Additions::find(&parse(job).arguments, &parse(user), |argument| {
            argument.text() == Some("MARK")
        });
        [found.leading, found.trailing].map(|words| words.join(" ".as_ref()))
    }

    #[test]
    fn added_folders_and_macros_keep_their_side_of_the_users() {
        assert_eq!(
            additions("-O2", "-Ia -IMARK -Ib -DA -DMARK -UB -O2"),
            ["-Ia -DA", "-Ib -UB"]
        );
    }

    #[test]
    fn the_switch_that_comes_last_in_the_job_comes_last_here() {
        assert_eq!(
            additions("-fopenmp -ffree-form", "-fopenmp -ffixed-form -ffree-form"),
            ["", "-ffixed-form -ffree-form"]
        );
        assert_eq!(
            additions("-ffile-prefix-map=/a=.", "-fdec -ffile-prefix-map=/a=."),
            ["", "-fdec"]
        );
    }
}
