//! `fortmod install`, and the three ways to use what it writes.

use super::function;
use crate::space::*;

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.25)\nproject(user Fortran)\nfind_package(top REQUIRED)\n\
    add_executable(user main.f90)\ntarget_link_libraries(user top::top)\n";

#[test]
fn an_installed_library_is_usable_after_its_prefix_has_moved() {
    let config = "version = 1\nprogram.tool = { sources = ['main.f90'], uses = ['top'] }\ntest.check.sources = ['broken.f90']\n\
        library.base = { sources = ['base.f90', 'data.f'], flags = ['-fopenmp'], packages = ['blas'] }\n\
        [library.top]\nsources = ['top.f90']\nuses = ['base']\ninclude-folders = ['include']\n";
    let main = "use top\ninclude 'offset.inc'\nprint '(i0)', top_value() + offset\nend\n";
    let base = function(
        "base",
        "use omp_lib\ncommon /c/ n",
        "n * nint(sasum(1, [2.], 1)) + omp_get_thread_num()",
    );
    let space = Space::with(&[
        ("base.f90", &base),
        (
            "data.f",
            "      block data\n      common /c/ n\n      data n /7/\n      end\n",
        ),
        ("top.f90", &function("top", "use base", "base_value()")),
        ("include/offset.inc", "integer, parameter :: offset = 100\n"),
        ("main.f90", main),
        ("broken.f90", "x = \nend\n"),
        ("../user/main.f90", main),
        ("../user/CMakeLists.txt", CMAKE_LISTS),
        ("../user/fortmod.toml", "version = 1\npackages = ['top']\n"),
    ]);
    for kind in ["static", "shared"] {
        space.write("fortmod.toml", format!("{config}kind = '{kind}'\n"));
        space
            .sh("DESTDIR=../stage fortmod install --prefix /opt/first")
            .ok();
        space.sh("rm -rf build '../new place' ../user/{build,cmake} && mv ../stage/opt/first '../new place'").ok();
        assert_eq!(
            space.output("ls '../new place/bin'; '../new place/bin/tool'"),
            "tool\n114"
        );
        for line in [
            "eval gfortran main.f90 -o plain $(pkg-config --cflags --libs top) && ./plain",
            "fortmod run",
            "cmake -B cmake -G Ninja -DCMAKE_PREFIX_PATH=\"$prefix\" >&2 && ninja -C cmake >&2 && cmake/user",
        ] {
            let settings =
                "prefix=$(realpath '../new place'); export PKG_CONFIG_PATH=$prefix/lib/pkgconfig";
            assert_eq!(
                space.output(&format!("{settings}; cd ../user; {line}")),
                "114"
            );
        }
    }
}

#[test]
fn every_targets_modules_are_installed_and_old_ones_removed() {
    let space = Space::from("examples/lanes");
    space.sh("mkdir ../lanes && mv k.F90 ../lanes").ok();
    space.write("../lanes/gone.f90", constant("gone", "n", 1));
    space.write("fortmod.toml", "version = 1\npackages = ['lanes']\n");
    let flags = space.cpu_device_flags();
    let install = |more: &str| {
        let options = "--prefix ../prefix --compiler flang-22 --device-flags=-U__x86_64__";
        space
            .fortmod(&format!(
                "install ../lanes {options} {more} -- -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu"
            ))
            .ok()
    };
    install("--layout subdir");
    install("--exclude gone.f90");
    assert_eq!(
        space.modules("../prefix/include/lanes"),
        set(["k.mod", "k.x86_64-pc-linux-gnu.mod"])
    );
    space
        .sh(&format!(
            "PKG_CONFIG_PATH=../prefix/lib/pkgconfig fortmod build --compiler flang-22 -- {flags}"
        ))
        .ok();
    assert_eq!(space.offloaded_output("build/bin/p"), "host 8 device 64");
}

#[test]
fn an_fpm_package_says_what_is_installed() {
    let space = Space::with(&[
        (
            "fpm.toml",
            "name = 'top'\nversion = '1.2'\ndependencies.base.path = '../base'\ninstall.module-dir = 'mods'\n",
        ),
        ("src/top.f90", &function("top", "use base", "base_value()")),
        ("app/main.f90", &printing("top", "top_value()")),
        ("example/demo.f90", "end\n"),
        ("../base/fpm.toml", "name = 'base'\n"),
        ("../base/src/base.f90", &function("base", "", "3")),
    ]);
    space.fortmod("install --prefix ../a").ok();
    assert_eq!(space.modules("../a/mods"), set(["base.mod", "top.mod"]));
    let link = "export PKG_CONFIG_PATH=../a/lib/pkgconfig; gfortran app/main.f90 -o ../user $(pkg-config --cflags --libs 'top >= 1.2')";
    assert_eq!(
        space.output(&format!("{link} && ../user && ls ../a/bin")),
        "3\ntop"
    );
    space.edit("fpm.toml", "module-dir = 'mods'", "library = false");
    assert_eq!(
        space.output("fortmod install --prefix ../b >&2 && ls ../b"),
        "bin"
    );
}

/// Two packages that install their modules into one folder.
fn alpha_and_beta() -> Space {
    let space = Space::new();
    for name in ["alpha", "beta"] {
        space.write(
            &format!("{name}/fpm.toml"),
            format!("name = '{name}'\ninstall = {{ library = true, module-dir = 'mods' }}\n"),
        );
        space.write(&format!("{name}/src/{name}.f90"), constant(name, "n", 1));
    }
    space
}

#[test]
fn an_install_removes_only_its_own_modules_that_are_gone() {
    let space = alpha_and_beta();
    for name in ["gone", "moved", "replaced"] {
        space.write(&format!("alpha/src/{name}.f90"), constant(name, "n", 1));
    }
    space.fortmod("install alpha --prefix prefix").ok();
    space
        .sh("mv alpha/src/moved.f90 beta/src && rm alpha/src/{gone,replaced}.f90")
        .ok();
    space.write("prefix/mods/replaced.mod", "from another installer");
    for name in ["beta", "alpha"] {
        space
            .fortmod(&format!("install {name} --prefix prefix"))
            .ok();
    }
    assert_eq!(
        space.modules("prefix/mods"),
        set(["alpha.mod", "beta.mod", "moved.mod", "replaced.mod"])
    );
    assert_eq!(space.modules("prefix/include/alpha"), set(["alpha.mod"]));
}

#[test]
fn a_version_1_list_of_modules_counts_for_the_library_that_wrote_it() {
    let space = alpha_and_beta();
    for folder in ["prefix/mods", "prefix/include/alpha"] {
        space.copy_from("tests/fixtures/stored/version-1/installed/listed", folder);
    }
    space.fortmod("install beta --prefix prefix").ok();
    assert_eq!(space.modules("prefix/mods"), set(["beta.mod", "k.mod"]));
    space.fortmod("install alpha --prefix prefix").ok();
    assert_eq!(space.modules("prefix/mods"), set(["alpha.mod", "beta.mod"]));
    assert_eq!(space.modules("prefix/include/alpha"), set(["alpha.mod"]));
}
