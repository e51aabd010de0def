//! What a project has installed or built sees the checkout, not the real tree.

use crate::{merge, preview, project};
use integration_tests::{Fixture, User, as_each_user, has_programs, rule};
use serde_json::json;

const BREAK: &str = "echo 'VALUE = 2' > src/app/__init__.py";
const SITE: &str = "$(echo .venv/lib/*/site-packages)";
/// As setuptools writes it for a project with no `src` folder.
const FINDER: &str = "import sys, importlib.util\nclass Finder:\n    def find_spec(name, *_):\n        if name == 'app':\n            \
                      return importlib.util.spec_from_file_location(name, '{workspace}/src/app/__init__.py')\nsys.meta_path.append(Finder)\n";

fn python_project(user: User) -> Fixture {
    let fixture = project(user);
    fixture.write("src/app/__init__.py", "VALUE = 1\n").commit();
    fixture.bare("/usr/bin/python3 -m venv --without-pip .venv").expect(0);
    fixture.write(".venv/bin/app", fixture.fill("#!{workspace}/.venv/bin/python\nimport app\nprint(app.VALUE)\n"));
    fixture.bare("chmod +x .venv/bin/app").expect(0);
    fixture
}

#[test]
fn an_editable_install_imports_the_previewed_code() {
    let installs = [
        format!("echo $PWD/src > {SITE}/__editable__.app.pth"),
        format!("echo $PWD/src | tee {SITE}/app.egg-link > {SITE}/easy-install.pth"),
        format!("mv finder {SITE}/__editable___app.py; echo import __editable___app > {SITE}/app.pth"),
    ];
    as_each_user(|user| {
        for (install, profiles) in installs.iter().zip([json!([]), json!(["python"]), json!([])]) {
            let mut fixture = python_project(user);
            fixture.write("finder", fixture.fill(FINDER)).bare(&format!("{install}; .venv/bin/app")).prints("1");
            let (path, before) = (fixture.fill("{workspace}/.venv/bin:/usr/bin:/bin"), fixture.snapshot(".venv"));
            fixture.set("PATH", path);
            let script = format!("{BREAK}; .venv/bin/app; app; PATH=/bin; . .venv/bin/activate; app");
            preview(&fixture, json!({"write": ["src/app/__init__.py"], "profiles": profiles}), &script)
                .expect(0)
                .prints("2\n2\n2")
                .says("copy of .venv has its path");
            assert_eq!(fixture.snapshot(".venv"), before);
        }
    });
}

#[test]
fn so_does_one_in_an_environment_outside_the_repository() {
    let installs = [
        "echo {workspace}/src > app.pth",
        "mv {workspace}/finder __editable___app.py; echo import __editable___app > app.pth",
    ];
    let test = "{outside}/env/bin/python -c 'import app; print(app.VALUE)'";
    as_each_user(|user| {
        for install in installs {
            let fixture = python_project(user);
            let setup = format!("mv .venv {{outside}}/env; cd {{outside}}/env/lib/*/site-packages; {install}; {test}");
            fixture.write("finder", fixture.fill(FINDER)).bare(&setup).prints("1");
            let (before, script) = (fixture.snapshot(&fixture.outside), format!("{BREAK}; {test}"));
            preview(&fixture, json!({"write": ["src/"], "read": ["{outside}/env/"]}), &script).expect(0).prints("2");
            preview(&fixture, json!({}), "cat {outside}/env/lib/*/site-packages/app.pth").stopped_by(rule::READ_SCOPE);
            assert_eq!(fixture.snapshot(&fixture.outside), before);
            // One that the plan may write is served as it is.
            preview(&fixture, json!({"write": ["src/app/__init__.py", "{outside}/env/"]}), &script)
                .expect(1)
                .says("real workspace's copy");
        }
    });
}

#[test]
fn pip_installs_into_the_previews_own_environment() {
    let wheel = "mkdir -p w/dep-1.dist-info; cd w; echo 'def main(): print(7)' > dep.py; cd dep-1.dist-info; touch RECORD; \
                 printf 'Metadata-Version: 2.1\\nName: dep\\nVersion: 1\\n' > METADATA; printf '[console_scripts]\\ndep = dep:main\\n' > entry_points.txt; \
                 printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > WHEEL; cd ..; \
                 /usr/bin/python3 -m zipfile -c ../dep-1-py3-none-any.whl *; cd ..; rm -r w";
    let fixture = project(User::Unprivileged);
    fixture.bare(&format!("set -e; {wheel}; /usr/bin/python3 -m venv .venv")).expect(0);
    let (before, install) =
        (fixture.commit().snapshot(".venv"), ".venv/bin/pip -q install --no-index *.whl; .venv/bin/dep");
    preview(&fixture, json!({"profiles": ["python"]}), install).expect(0).prints("7");
    // Here the environment is no scratch space, so its changes are listed and merged.
    preview(&fixture, json!({"write": ["./"]}), install).expect(0).prints("7");
    assert_eq!(fixture.snapshot(".venv"), before);
    merge(&fixture).expect(0);
    fixture.bare(".venv/bin/dep").expect(0).prints("7");
}

#[test]
fn a_linked_workspace_loads_the_previewed_package() {
    if !has_programs(&["node"]) {
        return;
    }
    let links = "mkdir node_modules/.bin; ln -s ../src/pkg node_modules/pkg; ln -s ../pkg/cli.js node_modules/.bin/pkg; \
                 ln -s $PWD/src/pkg node_modules/absolute; ln -s ../../outside/dir node_modules/neighbour; chmod +x src/pkg/cli.js";
    as_each_user(|user| {
        let fixture = project(user);
        fixture
            .write("src/pkg/index.js", "module.exports = 1")
            .write("src/pkg/build/index.js", "module.exports = require('..')");
        fixture.write("src/pkg/cli.js", "#!/usr/bin/env node\nconsole.log(require('.'))");
        fixture.write(
            "node_modules/runner/index.js",
            "console.log(require('pkg'), require('pkg/build'), require('absolute'))",
        );
        fixture.write("node_modules/runner/route", fixture.fill("{workspace}")).bare(links).expect(0);
        let script = "sed -i s/1/2/ src/pkg/index.js; node node_modules/runner; node_modules/.bin/pkg; cat node_modules/neighbour/inner node_modules/runner/route";
        preview(fixture.commit(), json!({"write": ["src/pkg/index.js"], "read": ["{outside}/dir/"]}), script)
            .expect(0)
            .prints(&fixture.fill("2 2 2\n2\ndecoy-inner\n{workspace}"));
    });
}

#[test]
fn a_configured_build_folder_builds_the_previewed_source() {
    if !has_programs(&["cmake", "ninja", "cc"]) {
        return;
    }
    let fixture = project(User::Unprivileged);
    fixture.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nadd_executable(app src/app.c)\n",
    );
    fixture.write("src/app.c", "#include <stdio.h>\nint main() { puts(\"old\"); }\n").commit();
    fixture.bare("cmake -GNinja -B build && cmake --build build").expect(0);
    let (before, script) =
        (fixture.snapshot("build"), "sed -i s/old/new/ src/app.c; cmake --build build >&2; build/app");
    preview(&fixture, json!({"write": ["src/", "build/"], "profiles": ["c"]}), script).expect(0).prints("new");
    assert_eq!(fixture.snapshot("build"), before);
}

#[test]
fn only_the_workspaces_own_path_is_rewritten_and_a_copy_is_no_more_writable_than_a_link() {
    as_each_user(|user| {
        let fixture = project(user);
        let others = "{workspace}2 {workspace}.old /mnt{workspace}";
        fixture.write("build/paths", fixture.fill(&format!("-I{{workspace}}/src file://{{workspace}} {others}")));
        fixture
            .bare("truncate -s 20M build/large; touch build/closed; chmod 0 build/closed; chmod 555 build")
            .expect(0);
        preview(&fixture, json!({}), "sed \"s,$PWD,HERE,g\" build/paths; test -L build/large -a -e build/closed")
            .expect(0)
            .prints(&fixture.fill(&format!("-IHERE/src file://HERE {others}")));
        fixture.bare("chmod 644 build/closed").expect(0);
        preview(&fixture, json!({}), "echo x > build/paths").stopped("write", "build/paths", rule::WRITE_SCOPE);
        fixture.bare("chmod 755 build").expect(0);
    });
}
