//! The files by which pkg-config and CMake find an installed library. Both locate the prefix from
//! their own place.

use fortmod_scanner::words::shell_words;

pub struct Package<'a> {
    pub name: &'a str,
    pub version: &'a str,
    /// Where it is installed at first. Flags that lead there follow the prefix when it is moved.
    pub prefix: &'a str,
    /// The library's file in `lib`. None if it has only headers, or only other libraries.
    pub file: Option<String>,
    pub is_shared: bool,
    /// Objects, below the prefix, that every user must link.
    pub objects: Vec<String>,
    /// The libraries that it uses, which are installed with it.
    pub requires: Vec<&'a str>,
    /// Those of outside libraries.
    pub include_folders: Vec<&'a str>,
    pub link_flags: Vec<String>,
}

impl Package<'_> {
    /// Each by its path below the prefix.
    pub fn files(&self) -> [(String, String); 3] {
        let name = self.name;
        [
            (format!("lib/pkgconfig/{name}.pc"), self.for_pkg_config()),
            (
                format!("lib/cmake/{name}/{name}Config.cmake"),
                self.for_cmake(),
            ),
            (
                format!("lib/cmake/{name}/{name}ConfigVersion.cmake"),
                self.version_for_cmake(),
            ),
        ]
    }

    /// `word` with `variable` for the prefix, and a backslash before each of the `special` characters.
    fn written(&self, word: &str, variable: &str, special: &str) -> String {
        let escaped = |text: &str| -> String {
            text.chars()
                .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
                .collect()
        };
        let starts_path =
            |before: &str| ["", "-I", "-L"].contains(&before) || before.ends_with(',');
        match word.split_once(&format!("{}/", self.prefix.trim_end_matches('/'))) {
            Some((before, after))
                if starts_path(before) && !["/", "/usr"].contains(&self.prefix) =>
            {
                format!("{}${{{variable}}}/{}", escaped(before), escaped(after))
            }
            _ => escaped(word),
        }
    }

    fn for_pkg_config(&self) -> String {
        let Self { name, version, .. } = self;
        let written = |word: &str| self.written(word, "prefix", " \t\\\"'#${}");
        let mut compile = vec![format!("-I${{includedir}}/{name}")];
        compile.extend(
            self.include_folders
                .iter()
                .map(|folder| written(&format!("-I{folder}"))),
        );
        let mut link: Vec<_> = self
            .objects
            .iter()
            .map(|path| format!("${{prefix}}/{path}"))
            .collect();
        if self.file.is_some() {
            link.extend(["-L${libdir}".into(), format!("-l{name}")]);
            link.extend(self.is_shared.then(|| "-Wl,-rpath,${libdir}".into()));
        }
        link.extend(self.link_flags.iter().map(|flag| written(flag)));
        let (requires, compile, link) =
            (self.requires.join(", "), compile.join(" "), link.join(" "));
        format!(
            "prefix=${{pcfiledir}}/../..\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/include\n\n\
             Name: {name}\nDescription: The Fortran library {name}\nVersion: {version}\n\
             Requires: {requires}\nCflags: {compile}\nLibs: {link}\n"
        )
    }

    fn for_cmake(&self) -> String {
        let name = self.name;
        let written = |word: &str| self.written(word, "fortmod_prefix", "\\\"$;");
        let mut text = format!("if(TARGET {name}::{name})\n  return()\nendif()\n");
        for used in &self.requires {
            text +=
                &format!("include(\"${{CMAKE_CURRENT_LIST_DIR}}/../{used}/{used}Config.cmake\")\n");
        }
        let mut folders = vec![format!("${{fortmod_prefix}}/include/{name}")];
        folders.extend(self.include_folders.iter().map(|folder| written(folder)));
        let mut libraries: Vec<_> = self
            .requires
            .iter()
            .map(|used| format!("{used}::{used}"))
            .collect();
        // CMake passes an item that starts with a dash to the shell as it is.
        let quoted = |flag: &String| match written(flag) {
            moved if moved.contains("${fortmod_prefix}") && flag.starts_with('-') => {
                format!("{}\\\"{}\\\"", &moved[..2], &moved[2..])
            }
            _ if flag.starts_with('-')
                && flag.contains(|c: char| c.is_whitespace() || "\"'$\\&|<>()*?`".contains(c)) =>
            {
                format!("-{}", written(&shell_words(&[&flag[1..]])))
            }
            plain => plain,
        };
        let mut flags = self.link_flags.iter();
        while let Some(flag) = flags.next() {
            // The word after such an option would be taken for the name of a library.
            let value = flag.starts_with("-X").then(|| flags.next()).flatten();
            libraries.push(value.map_or(quoted(flag), |value| {
                format!("{flag} {}", written(&shell_words(&[value])))
            }));
        }
        let objects: Vec<_> = self
            .objects
            .iter()
            .map(|path| format!("${{fortmod_prefix}}/{path}"))
            .collect();
        let mut properties = vec![
            ("INTERFACE_INCLUDE_DIRECTORIES", folders.join(";")),
            ("INTERFACE_LINK_LIBRARIES", libraries.join(";")),
            ("INTERFACE_LINK_OPTIONS", objects.join(";")),
        ];
        let kind = match &self.file {
            None => "INTERFACE",
            Some(file) => {
                properties.push((
                    "IMPORTED_LOCATION",
                    format!("${{fortmod_prefix}}/lib/{file}"),
                ));
                properties.push(match self.is_shared {
                    true => ("IMPORTED_SONAME", file.clone()),
                    false => ("IMPORTED_LINK_INTERFACE_LANGUAGES", "Fortran".into()),
                });
                if self.is_shared { "SHARED" } else { "STATIC" }
            }
        };
        text += "get_filename_component(fortmod_prefix \"${CMAKE_CURRENT_LIST_DIR}/../../..\" ABSOLUTE)\n";
        text += &format!("add_library({name}::{name} {kind} IMPORTED)\n");
        for (property, value) in properties.iter().filter(|(_, value)| !value.is_empty()) {
            text +=
                &format!("set_property(TARGET {name}::{name} PROPERTY {property} \"{value}\")\n");
        }
        text + "unset(fortmod_prefix)\n"
    }

    fn version_for_cmake(&self) -> String {
        let version = self.written(self.version, "", "\\\"$;");
        format!(
            "set(PACKAGE_VERSION \"{version}\")\n\
             if(NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)\n  set(PACKAGE_VERSION_COMPATIBLE TRUE)\nendif()\n\
             if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)\n  set(PACKAGE_VERSION_EXACT TRUE)\nendif()\n"
        )
    }
}
